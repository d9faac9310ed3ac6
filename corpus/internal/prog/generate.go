package prog

import (
	"cmp"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/corpus/internal/spec"
)

// A Generator makes and changes programs at random.
type Generator struct {
	*rand.Rand
	*Target
	Threads int

	favourites []*spec.Syscall
	subject    string // if set, the path that most calls are to work on
	offset     int64  // and the place in it
	isLaidOut  bool   // its state is not to change for a call's sake
}

func pick[T any](g Generator, from []T) T { return from[g.IntN(len(from))] }

func (g Generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// Generate returns a program of at least the given number of calls. It has a few
// favourites, drawn without regard to weight, so that a rare call meets its like.
func (g Generator) Generate(calls int) (p Prog) {
	for range 3 + g.IntN(6) {
		g.favourites = append(g.favourites, pick(g, g.Calls))
	}
	for len(p) < calls {
		p = g.insert(p, len(p))
	}
	return p
}

// insert puts a random call at a place, after any calls that it turns out to need.
func (g Generator) insert(p Prog, at int) Prog {
	head := slices.Clone(p[:at])
	g.extend(&head, g.Syscall(), g.IntN(g.Threads))
	return append(head, p[at:]...)
}

// Syscall draws a call by how common it is.
func (g Generator) Syscall() (chosen *spec.Syscall) {
	if len(g.Favoured) > 0 && g.oneIn(3) {
		return pick(g, g.Favoured)
	}
	if len(g.favourites) > 0 && g.IntN(5) < 2 {
		return pick(g, g.favourites)
	}
	total := 0
	for _, s := range g.Calls {
		total += s.Weight
		if g.IntN(total) < s.Weight {
			chosen = s
		}
	}
	return chosen
}

// extend appends a call of one system call.
func (g Generator) extend(p *Prog, syscall *spec.Syscall, thread int) *Call {
	call := &Call{Thread: thread, Syscall: syscall}
	var leader *Call
	if syscall.Follows != "" {
		leader = p.leader(syscall)
		if leader == nil {
			leader = g.extend(p, spec.Find(syscall.Follows), thread)
		}
		if !g.oneIn(3) {
			call.Thread = leader.Thread // or it may well come first, and fail
		}
	}
	for _, param := range syscall.Arguments {
		arg, shared := leader.share(param)
		if !shared {
			arg = g.argument(p, param, call)
		}
		call.Args = append(call.Args, arg)
	}
	g.ensurePath(call, *p)
	g.fitSource(call, *p)
	g.replaceSubject(call, *p)
	*p = append(*p, call)
	return call
}

// fitSource mostly has a call take all of a new source, if it can. A range that lies past that one's end is refused.
func (g Generator) fitSource(call *Call, earlier Prog) {
	source, offset, count := call.arg("source"), call.arg("source_offset"), call.arg("count")
	if source == nil || offset == nil || count == nil || !slices.Contains(count.Likely, 0) {
		return
	}
	for _, write := range earlier {
		if write.Syscall.Name == "write" && write.Args[0].From == source.From &&
			write.Args[1].Number < offset.Number+max(1, count.Number) && !g.oneIn(8) {
			offset.Number, count.Number = 0, 0
		}
	}
}

// replaceSubject turns half the renames round that would put the subject in the place of another file.
func (g Generator) replaceSubject(call *Call, earlier Prog) {
	if call.Syscall.Name != "rename" || call.Args[0].Text != g.subject {
		return
	}
	if from, to := &call.Args[0].Text, &call.Args[1].Text; g.Image.After(earlier).Has(*to) && g.oneIn(2) {
		*from, *to = *to, *from
	}
}

// arg returns the argument of a name, or nil.
func (c *Call) arg(name string) *Arg {
	if i := slices.IndexFunc(c.Args, func(a Arg) bool { return a.Name == name }); i >= 0 {
		return &c.Args[i]
	}
	return nil
}

// leader returns the last of the calls that one follows.
func (p Prog) leader(follower *spec.Syscall) *Call {
	for _, call := range slices.Backward(p) {
		if call.Syscall.Name == follower.Follows {
			return call
		}
	}
	return nil
}

// share returns what a follower takes over for one of its parameters.
func (c *Call) share(param spec.Param) (arg Arg, shared bool) {
	if c == nil || param.Kind == spec.Number && !param.Exact {
		return arg, false
	}
	if param.Kind == spec.Descriptor && c.Syscall.Returns&param.Object != 0 {
		return Arg{Param: param, From: c}, true
	}
	i := slices.IndexFunc(c.Args, func(a Arg) bool { return a.Name == param.Name && a.Kind == param.Kind })
	if i < 0 {
		return arg, false
	}
	arg = c.Args[i]
	arg.Param = param
	return arg, true
}

// ensurePath has an open make its file, unless that exists.
func (g Generator) ensurePath(call *Call, earlier Prog) {
	if call.Syscall.CreatesIf != 0 && !g.Image.After(earlier).Has(call.Args[0].Text) {
		call.Args[1].Number |= call.Syscall.CreatesIf
	}
}

// argument chooses a value for a call that is to follow p. It extends
// p if the value must come from a call that p lacks.
func (g Generator) argument(p *Prog, param spec.Param, call *Call) Arg {
	arg := Arg{Param: param}
	switch {
	case param.Kind == spec.Descriptor:
		arg.From = g.descriptor(p, param, call)
	case param.Kind == spec.OldPath:
		arg.Text = g.oldPath(p, param, call)
	case param.Kind == spec.NewPath && call.Syscall.CreatesIf != 0 && g.wantsOpen(*p):
		arg.Text = g.subject
	case param.Kind == spec.NewPath:
		arg.Text = g.newPath(*p, param, call)
	case param.Kind == spec.Number:
		arg.Number = g.number(*p, param)
	case param.Kind == spec.Flags:
		arg.Number = g.flags(param)
	case len(param.Texts) > 0:
		arg.Text = pick(g, param.Texts)
	case len(g.Remounts) > 0:
		arg.Text = pick(g, g.Remounts)
	}
	return arg
}

// supply appends a call, of the first name whose object is among those wanted.
func (g Generator) supply(p *Prog, wanted spec.Object, names map[spec.Object]string) *Call {
	call := g.extend(p, spec.Find(names[wanted&-wanted]), g.IntN(g.Threads))
	if g.subject != "" && call.Syscall.CreatesIf != 0 && !g.oneIn(10) {
		call.Args[1].Number = call.Args[1].Number&^(unix.O_ACCMODE|unix.O_EXCL) | unix.O_RDWR
	}
	return call
}

var (
	openers  = map[spec.Object]string{spec.File: "open", spec.Dir: "opendir", spec.Mapping: "mmap"}
	creators = map[spec.Object]string{
		spec.File: "open", spec.Dir: "mkdir", spec.Symlink: "symlink", spec.Special: "mknod",
		spec.Subvolume: "btrfs_subvolume", spec.Snapshot: "btrfs_snapshot_read_only",
	}
	// What gives a file data and a folder entries.
	fillers = map[spec.Object]string{spec.File: "pwrite", spec.Dir: "create_many"}
)

func (g Generator) descriptor(p *Prog, param spec.Param, call *Call) (from *Call) {
	open := p.descriptors(param.Object)
	// A call on two files mostly wants them to differ.
	differ := !g.oneIn(4)
	if differ && len(call.Args) > 0 && call.Args[0].From != nil {
		open = slices.DeleteFunc(open, func(c *Call) bool { return c.Path() == call.Path() })
	}
	suited := slices.DeleteFunc(slices.Clone(param.Texts), func(name string) bool { return !g.Image.Has(name) })
	onSubject := slices.DeleteFunc(slices.Clone(open), func(c *Call) bool { return !g.isSubject(c.Path(), param.Object) })
	switch {
	case g.isLaidOut && param.Object == spec.Mapping && !g.oneIn(4):
		return g.mappingOfPage(p)
	case g.subject != "" && (param.Name == "source" || param.Name == "donor") && !g.oneIn(3):
		return g.source(p, call.Thread)
	case len(suited) > 0 && g.oneIn(2):
		from = g.supply(p, param.Object, openers)
		from.Args[0].Text = pick(g, suited)
		if from.Syscall.CreatesIf != 0 {
			from.Args[1].Number = int64(os.O_RDWR)
		}
	case len(onSubject) > 0 && !g.oneIn(8):
		from = pick(g, onSubject)
	case g.subject != "" && len(onSubject) == 0:
		from = g.supply(p, cmp.Or(g.subjectKind(*p)&param.Object, param.Object), openers)
	case len(open) > 0 && !g.oneIn(5*len(open)*len(open)): // a second file now and then, and a tenth never
		from = pick(g, open)
	default:
		from = g.supply(p, param.Object, openers)
	}
	if aged := from.Path() != "." && g.Image.Has(from.Path()); param.Filled && !aged && !p.fills(from) && !g.isLaidOut {
		g.fill(p, from, call.Thread)
	}
	return from
}

func (p Prog) fills(opened *Call) bool {
	return slices.ContainsFunc(p, func(c *Call) bool {
		return c.Syscall.Name == fillers[opened.Syscall.Returns] && slices.ContainsFunc(c.Args, func(a Arg) bool {
			return a.From == opened
		})
	})
}

// fill starts at offset 0, or with name 0, where the calls that come after look first.
func (g Generator) fill(p *Prog, opened *Call, thread int) {
	call := &Call{Thread: thread, Syscall: spec.Find(fillers[opened.Syscall.Returns])}
	for _, param := range call.Syscall.Arguments {
		arg := Arg{Param: param}
		if param.Kind == spec.Descriptor {
			arg.From = opened
		} else if param.Likely[0] != 0 {
			arg.Number = pick(g, param.Likely[len(param.Likely)*2/3:])
		}
		call.Args = append(call.Args, arg)
	}
	*p = append(*p, call)
}

// existing prefers what the program has named already, so that its threads meet.
func (g Generator) existing(p Prog, param spec.Param, beside []Arg) (name string, exists bool) {
	named, others := g.Image.After(p).suiting(param)
	named, others = apartFrom(beside, named), apartFrom(beside, others)
	for _, name := range []string{g.subject, path.Dir(g.subject)} {
		if g.subject != "" && (slices.Contains(named, name) || slices.Contains(others, name)) && !g.oneIn(6) {
			return name, true
		}
	}
	if len(others) > 0 && g.oneIn(3*len(named)+1) {
		return pick(g, others), true
	} else if len(named) > 0 {
		return pick(g, named), true
	}
	return "", false
}

// apartFrom leaves out the paths of some arguments, and those above and below them. A call on two such does nothing.
func apartFrom(args []Arg, names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(args, func(a Arg) bool {
			return a.IsPath() && (within(name, a.Text) || within(a.Text, name) || name == ".")
		})
	})
}

func (g Generator) oldPath(p *Prog, param spec.Param, call *Call) string {
	if name, exists := g.existing(*p, param, call.Args); exists {
		return name
	}
	args := g.supply(p, param.Object, creators).Args
	return args[slices.IndexFunc(args, func(a Arg) bool { return a.Kind == spec.NewPath })].Text
}

// Few names, so that threads and merged programs meet on the same files. The
// long one does not fit in a dentry.
var names = map[spec.Object][]string{
	spec.File:                 {"a", "a", "b", "c", "a-name-of-more-than-forty-bytes-in-length"},
	spec.Dir:                  {"d", "e"},
	spec.Symlink:              {"s", "t"},
	spec.Special:              {"n"},
	spec.Dir | spec.Subvolume: {"v", "w"},
	spec.Dir | spec.Snapshot:  {"x", "y", "z"},
}

func (g Generator) newPath(p Prog, param spec.Param, call *Call) string {
	const maxDepth = 3
	_, aged := g.Image.After(p).suiting(param)
	if aged = apartFrom(call.Args, aged); param.Object == spec.File && len(aged) > 0 && g.oneIn(3) {
		return pick(g, aged)
	}
	folder, _ := g.existing(p, spec.Param{Object: spec.Dir}, nil)
	intoItself := len(call.Args) > 0 && call.Args[0].Removes && within(folder, call.Args[0].Text)
	if param.AtTop || intoItself || strings.Count(folder, "/") >= maxDepth {
		folder = "."
	}
	name := pick(g, names[param.Object])
	if g.Folds && g.oneIn(3) {
		name = strings.ToUpper(name)
	}
	return path.Join(folder, name)
}

// number sometimes repeats an earlier call's, so that ranges meet.
func (g Generator) number(p Prog, param spec.Param) int64 {
	if g.subject != "" && param.Name == "offset" && g.IntN(5) < 3 {
		return min(g.inSubjectsPage(param), param.Max)
	}
	if g.isLaidOut && param.Name == "start" && g.oneIn(2) {
		return pick(g, []int64{0, 100})
	}
	n := pick(g, param.Likely)
	if len(p) > 0 && g.oneIn(2) {
		for _, arg := range pick(g, p).Args {
			if arg.Name == param.Name && slices.Contains(param.Likely, arg.Number) {
				return arg.Number
			}
		}
	}
	if !param.Exact && g.oneIn(8) {
		n = g.Int64N(2*n + 2)
	}
	return max(param.Min, min(n, param.Max))
}

func (g Generator) flags(param spec.Param) (flags int64) {
	unsuited := func(c spec.Constant) bool { return !c.Suits(g.FS) }
	if choices := slices.DeleteFunc(slices.Clone(param.OneOf), unsuited); len(choices) > 0 {
		flags = pick(g, choices).Value
	}
	for _, flag := range param.AnyOf {
		// Less than one flag a call: most combinations of many are refused.
		if !unsuited(flag) && g.oneIn(3*len(param.AnyOf)/2+1) {
			flags |= flag.Value
		}
	}
	return flags
}
