package prog

import (
	"os"
	"slices"

	"github.com/fsrace/fsrace/corpus/internal/spec"
)

// An Intrusion is a program in the making: calls up to a victim, which is to be parked, and then its intruders.
type Intrusion struct {
	Prog
	// MayGrow says that calls may be put before the victim.
	MayGrow bool
	// StaysPlain says that none of those may change the state that the victim finds, and IsPrepared that some do.
	StaysPlain, IsPrepared bool

	g      Generator
	victim *Call
	size   Size  // of all the calls that it has had
	idle   []int // the threads for intruders, in the order in which they get one
	after  *Call // if set, the last call, which comes once the park has ended
}

// Intrusion starts from some calls, of which one is the victim.
func (g Generator) Intrusion(p Prog, victim *Call) *Intrusion {
	in := &Intrusion{Prog: slices.Clone(p), g: g, victim: victim}
	in.g.aimAt(p[:slices.Index(p, victim)+1])
	in.size = in.size.With(p)
	// A thread that has had calls may still wait in one, and so comes last.
	for _, used := range []bool{false, true} {
		for thread := range g.Threads {
			if thread != victim.Thread && used == slices.ContainsFunc(p, func(c *Call) bool { return c.Thread == thread }) {
				in.idle = append(in.idle, thread)
			}
		}
	}
	return in
}

// reserve reports whether the executor has room for some more calls, and then counts them.
func (in *Intrusion) reserve(calls Prog) bool {
	larger := in.size.With(calls)
	if larger.Check() != nil {
		return false
	}
	in.size = larger
	return true
}

// add puts one intruder's calls on a thread of their own, while there are
// enough. If an earlier intruder waits for the victim, they then still run.
func (in *Intrusion) add(calls Prog) {
	if len(in.idle) == 0 || len(calls) == 0 || !in.reserve(calls) {
		return
	}
	for _, call := range calls {
		call.Thread = in.idle[0]
	}
	// One that needs what the victim makes could not begin during its park.
	larger := slices.Concat(in.Prog, calls)
	after := larger.dependencies()
	if !slices.ContainsFunc(calls, func(c *Call) bool { return slices.Contains(after[c], in.victim) }) {
		in.Prog, in.idle = larger, append(in.idle[1:], in.idle[0])
		in.openAhead(calls[:len(calls)-1])
	}
}

// openAhead moves those calls before the victim that only open one of its files
// once more. Some opens take the inode's lock, and the intruder would then never come.
func (in *Intrusion) openAhead(calls Prog) {
	for _, call := range calls {
		at := in.Victim()
		isAgain := slices.ContainsFunc(in.victim.Args, func(a Arg) bool {
			return a.From != nil && a.From.Syscall == call.Syscall && a.From.Path() == call.Path()
		})
		if in.MayGrow && isAgain && !call.truncates() && call.Args[0].IsPath() {
			call.Thread = in.victim.Thread
			in.Prog = slices.Insert(slices.DeleteFunc(in.Prog, func(c *Call) bool { return c == call }), at, call)
		}
	}
}

func (c *Call) truncates() bool {
	return c.Syscall.CreatesIf != 0 && c.Args[1].Number&int64(os.O_TRUNC) != 0
}

// OnlyOpensOrCloses reports whether a call does no more to a file than that, through a descriptor, a mapping or reclaim.
func (c *Call) OnlyOpensOrCloses() bool {
	closes := slices.ContainsFunc(c.Args, func(a Arg) bool { return a.Kind == spec.Descriptor && a.Removes })
	return c.Syscall.Returns != 0 && !c.truncates() || closes || c.Syscall.Name == "drop_caches"
}

// Victim returns the victim's place in the program.
func (in *Intrusion) Victim() int { return slices.Index(in.Prog, in.victim) }

// Until returns the place of the first call that is not to come during the park.
func (in *Intrusion) Until() int {
	if in.after != nil {
		return slices.Index(in.Prog, in.after)
	}
	return len(in.Prog)
}

// IsInSync reports whether the victim is a call that writes back or commits.
func (in *Intrusion) IsInSync() bool { return sortOf(in.victim.Syscall) == syncs }

// changes are the ways to another state of the victim's file. What is furthest from a scout's mostly comes first.
var changes = [...]func(*Intrusion){
	func(in *Intrusion) { in.renew(in.g.sparse) },
	(*Intrusion).Dirty,
	func(in *Intrusion) { in.renew(func(head *Prog) { in.g.prepare(head, spec.File) }) },
	(*Intrusion).prepare,
	func(*Intrusion) {}, // the intruders have choices of their own
}

// Change brings the victim's file into another state. Successive numbers go through all the ways to do so.
func (in *Intrusion) Change(number uint32) { changes[number%uint32(len(changes))](in) }

// prepare puts the victim's file or folder into one more state.
func (in *Intrusion) prepare() {
	in.beforeVictim(func(head *Prog) { in.g.prepare(head, in.g.subjectKind(*head)) })
}

// Dirty writes to the victim's page, if its file exists. A folder gets any state.
func (in *Intrusion) Dirty() {
	if in.g.subjectKind(in.Prog[:in.Victim()]) == spec.Dir {
		in.prepare()
	} else if in.hasFile() {
		in.beforeVictim(in.g.dirty)
	}
}

// DirtyElsewhere gives writeback some pages that the victim may leave alone. One of several mostly has no block yet.
func (in *Intrusion) DirtyElsewhere() {
	if in.mayPrepareFile() {
		in.beforeVictim(func(head *Prog) { in.g.onSubject(head, "pwrite", numbers{"count": 3 * pageSize, "offset": 0}) })
	}
}

// Resize gives the victim other offsets and lengths. One that drops all of its file leaves its intruders nothing to do.
func (in *Intrusion) Resize() {
	at, resized := in.Victim(), *in.victim
	if at != len(in.Prog)-1 {
		return
	}
	resized.Args = slices.Clone(resized.Args)
	for i, arg := range resized.Args {
		if slices.Contains([]string{"offset", "length", "count"}, arg.Name) && len(arg.Likely) > 0 {
			resized.Args[i].Number = pick(in.g, arg.Likely)
		}
	}
	if in.reserve(Prog{&resized}) {
		in.Prog[at], in.victim = &resized, &resized
		in.AimAtLast()
	}
}

// renew gives the victim a new file of the same name, in some state. No call that is added can undo a file's past.
func (in *Intrusion) renew(state func(head *Prog)) {
	subject, unlink := in.g.subject, spec.Find("unlink")
	if subject == "" || in.g.subjectKind(in.Prog) != spec.File || !in.g.Allows(unlink) {
		return
	}
	var renewed Prog
	if in.g.Image.Has(subject) {
		renewed = Prog{{Syscall: unlink, Args: []Arg{{Param: unlink.Arguments[0], Text: subject}}}}
		in.g.open(&renewed, subject, 0)
	}
	if !in.reserve(renewed) {
		return
	}
	renewed = append(renewed, in.Keep(func(c *Call) bool {
		return c == in.victim || c.Path() != subject || c.Syscall.Returns != 0
	})...)
	if slices.Contains(renewed, in.victim) {
		in.Prog = renewed
		in.beforeVictim(state)
	}
}

func (in *Intrusion) beforeVictim(add func(head *Prog)) {
	at := in.Victim()
	head := slices.Clone(in.Prog[:at])
	add(&head)
	for _, call := range head[at:] {
		call.Thread = in.victim.Thread
	}
	// An open changes only what another open would find cached.
	prepares := slices.ContainsFunc(head[at:], func(c *Call) bool {
		return c.Syscall.Returns == 0 || c.Syscall == in.victim.Syscall
	})
	if (!prepares || !in.StaysPlain) && in.reserve(head[at:]) {
		in.Prog, in.IsPrepared = slices.Concat(head, in.Prog[at:]), in.IsPrepared || prepares
	}
}

// Repeat adds a copy of any call, with the calls that open its descriptors.
func (in *Intrusion) Repeat(call *Call) { in.add(in.copyOf(call, false)) }

// AimAtLast has the further intruders work on the file of the last one, and not on the victim's.
func (in *Intrusion) AimAtLast() { in.g.aimAt(in.Prog) }

// Twin adds a copy of the victim, which now and then takes its two files the other way round.
func (in *Intrusion) Twin() { in.twin(in.g.oneIn(2)) }

// Mirror adds one that always does.
func (in *Intrusion) Mirror() { in.twin(true) }

// twin mostly gives the copy a descriptor of its own, since a shared one's lock would keep it out.
func (in *Intrusion) twin(isMirrored bool) {
	sharesOneIn := 8
	if slices.Contains([]string{"read", "write", "lseek"}, in.victim.Syscall.Name) {
		sharesOneIn = 2 // these have a position to share
	}
	calls := in.copyOf(in.victim, !in.g.oneIn(sharesOneIn))
	args := calls[len(calls)-1].Args
	for i, a := range args {
		for j, b := range args[:i] {
			if a.Object&b.Object != 0 && a.IsPath() == b.IsPath() && !a.AtTop && !b.AtTop && isMirrored {
				args[i].Text, args[i].From, args[j].Text, args[j].From = b.Text, b.From, a.Text, a.From
			}
		}
	}
	in.add(calls)
}

// copyOf returns a call after those that open its descriptors, unless the program has these open.
func (in *Intrusion) copyOf(call *Call, reopen bool) (calls Prog) {
	again := &Call{Syscall: call.Syscall, Args: slices.Clone(call.Args)}
	open := in.descriptors(spec.Anything | spec.Mapping)
	for i, arg := range again.Args {
		if arg.From == nil || slices.Contains(open, arg.From) && (!reopen || arg.From.Syscall.Name == "tmpfile") {
			continue
		}
		calls = append(calls, in.copyOf(arg.From, false)...)
		opener := calls[len(calls)-1]
		if opener.Syscall.CreatesIf != 0 {
			opener.Args[1].Number &^= int64(os.O_EXCL | os.O_TRUNC)
		}
		again.Args[i].From = opener
	}
	return append(calls, again)
}

// Call adds a new call, on the victim's file as far as it can. It adds none for nil.
func (in *Intrusion) Call(s *spec.Syscall) {
	if s == nil || !in.g.Allows(s) {
		return
	}
	p := slices.Clone(in.Prog)
	if s.NeedsFilesClosed {
		p = in.g.closed(p)
	}
	in.g.extend(&p, s, 0)
	in.add(p[len(in.Prog):])
}

// OthersFirst returns a program's calls with as many as can right after a victim, in
// their order, and how many are then not behind the victim's thread. No thread's own order changes.
func (p Prog) OthersFirst(victim int) (reordered Prog, free int) {
	after := p.dependencies()
	reordered = slices.Clone(p[:victim+1])
	behind := Prog{p[victim]}
	for _, call := range p[victim+1:] {
		if slices.ContainsFunc(behind, func(c *Call) bool {
			return c.Thread == call.Thread || slices.Contains(after[call], c)
		}) {
			behind = append(behind, call)
		} else {
			reordered = append(reordered, call)
		}
	}
	return append(reordered, behind[1:]...), len(reordered)
}

// ThreadFirst returns a program's calls with those of one thread as early as their descriptors and paths allow.
func (p Prog) ThreadFirst(thread int) (reordered Prog) {
	after := p.dependencies()
	var place func(call *Call)
	place = func(call *Call) {
		if slices.Contains(reordered, call) {
			return
		}
		for _, earlier := range p[:slices.Index(p, call)] {
			if earlier.Thread == call.Thread || slices.Contains(after[call], earlier) {
				place(earlier)
			}
		}
		reordered = append(reordered, call)
	}
	for _, first := range []bool{true, false} {
		for _, call := range p {
			if !first || call.Thread == thread {
				place(call)
			}
		}
	}
	return reordered
}
