package prog

import (
	"path"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/corpus/internal/spec"
)

// creates reports whether the call makes the path in one of its arguments.
func (c *Call) creates(arg Arg) bool {
	return arg.Kind == spec.NewPath && (c.Syscall.CreatesIf == 0 || c.Args[1].Number&c.Syscall.CreatesIf != 0)
}

// makers holds the first call that made each path.
type makers map[string]*Call

// of returns the call that made a path, or else the snapshot that it lies in.
func (m makers) of(name string) *Call {
	top, _, _ := strings.Cut(name, "/")
	if clone := m[top]; m[name] == nil && clone != nil && clone.Syscall.Clones {
		return clone
	}
	return m[name]
}

// dependencies returns, for each call, the earlier ones that must have
// returned: those that made its descriptors and paths. A call that makes a path
// waits only for the folder, so that two threads can race to make one name.
func (p Prog) dependencies() map[*Call][]*Call {
	after := map[*Call][]*Call{}
	made := makers{}
	for _, call := range p {
		for _, arg := range call.Args {
			needed := arg.From
			if call.creates(arg) {
				needed = made.of(path.Dir(path.Clean(arg.Text)))
			} else if arg.IsPath() {
				needed = made.of(path.Clean(arg.Text))
			}
			if needed != nil {
				after[call] = append(after[call], needed)
			}
		}
		for _, arg := range call.Args {
			if name := path.Clean(arg.Text); call.creates(arg) && made[name] == nil {
				made[name] = call
			}
		}
	}
	return after
}

// descriptors returns the calls whose descriptors are open at the end of p.
func (p Prog) descriptors(object spec.Object) (open []*Call) {
	for _, call := range p {
		for _, arg := range call.Args {
			if arg.Removes && arg.Kind == spec.Descriptor {
				open = slices.DeleteFunc(open, func(c *Call) bool { return c == arg.From })
			}
		}
		if call.Syscall.Returns&object != 0 {
			open = append(open, call)
		}
	}
	return open
}

// Path returns the first path that a call works on, through a descriptor or not.
func (c *Call) Path() string {
	for _, arg := range c.Args {
		if arg.IsPath() {
			return arg.Text
		} else if arg.From != nil {
			return arg.From.Path()
		}
	}
	return ""
}

// A Tree is what a file system holds.
type Tree []entry

type entry struct {
	name   string
	object spec.Object
	named  bool // by the program at hand, as against lying on the image unused
}

// EmptyTree has only its root, which counts as a subvolume.
var EmptyTree = Tree{{".", spec.Dir | spec.Subvolume, true}}

// After returns the tree that a program leaves, if its calls succeed in order.
func (t Tree) After(p Prog) Tree {
	t = slices.Clone(t)
	for _, call := range p {
		for _, arg := range call.Args {
			if arg.IsPath() {
				t = t.use(call, arg)
			}
		}
	}
	return t
}

func (t Tree) use(call *Call, arg Arg) Tree {
	i := slices.IndexFunc(t, func(e entry) bool { return e.name == arg.Text })
	switch {
	case arg.Removes && arg.Text != ".":
		return slices.DeleteFunc(t, func(e entry) bool { return within(e.name, arg.Text) })
	case i >= 0:
		t[i].named = true
	case call.creates(arg):
		if call.Syscall.Clones {
			t = append(t, t.copied(call.Args[0].Text, arg.Text)...)
		}
		t = append(t, entry{arg.Text, arg.Object, true})
	}
	return t
}

// copied returns what a snapshot of a subvolume holds, which leaves out the subvolumes in it.
func (t Tree) copied(from, to string) (copies Tree) {
	for _, e := range t {
		top, rest, nested := strings.Cut(e.name, "/")
		inSubvolume := slices.ContainsFunc(t, func(v entry) bool {
			return v.name == top && v.object&(spec.Subvolume|spec.Snapshot) != 0
		})
		if from == "." && !inSubvolume {
			copies = append(copies, entry{name: path.Join(to, e.name), object: e.object})
		} else if nested && top == from {
			copies = append(copies, entry{name: path.Join(to, rest), object: e.object})
		}
	}
	return copies
}

// Aged returns the tree as a later program finds it, which has named nothing in it yet.
func (t Tree) Aged() Tree {
	isForRepairs := func(e entry) bool { return e.name == "lost+found" } // and so not for programs to remove
	t = slices.DeleteFunc(slices.Clone(t), isForRepairs)
	for i := range t {
		t[i].named = t[i].name == "."
	}
	return t
}

// Has reports whether a path exists.
func (t Tree) Has(name string) bool {
	return slices.ContainsFunc(t, func(e entry) bool { return e.name == name })
}

func (t Tree) isReadOnly(name string) bool {
	return slices.ContainsFunc(t, func(e entry) bool { return e.object&spec.Snapshot != 0 && within(name, e.name) })
}

// Expects reports whether a program names something of a tree, at whose top it has made nothing itself.
func (p Prog) Expects(t Tree) bool {
	made := map[string]bool{".": true}
	for _, call := range p {
		for _, arg := range call.Args {
			top, _, nested := strings.Cut(path.Clean(arg.Text), "/")
			if call.creates(arg) && !nested {
				made[top] = true
			} else if arg.IsPath() && !made[top] && t.Has(top) {
				return true
			}
		}
	}
	return false
}

// suiting returns the paths that a parameter can take: those that the program has named, and the rest.
func (t Tree) suiting(param spec.Param) (named, others []string) {
	for _, e := range t {
		switch {
		case e.object&param.Object == 0, param.AtTop && strings.Contains(e.name, "/"), param.Removes && e.name == ".":
		case e.named:
			named = append(named, e.name)
		default:
			others = append(others, e.name)
		}
	}
	return named, others
}

func within(name, folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }
