package prog

import (
	"path"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/corpus/internal/spec"
)

// Write adds what changes a file or a folder most: a write, as often as not of a few bytes at its start, or a new name.
func (in *Intrusion) Write() {
	if in.g.subjectKind(in.Prog) == spec.Dir {
		in.Call(spec.Find(pick(in.g, []string{"mkdir", "open", "rename", "unlink"})))
		return
	}
	before := len(in.Prog)
	in.Call(spec.Find("pwrite"))
	if len(in.Prog) > before && in.g.oneIn(2) {
		args := in.Prog[len(in.Prog)-1].Args
		args[1].Number, args[2].Number = pick(in.g, args[1].Likely[:3]), 0
	}
}

// Reshape adds a call that cuts the victim's page off, grows its file past that, gives it a block or
// takes that away. Half the time a store or a write follows.
func (in *Intrusion) Reshape() {
	page := min(in.g.offset, 1<<30) &^ (pageSize - 1)
	shape := pick(in.g, []struct {
		name    string
		numbers []int64
	}{
		{"ftruncate", []int64{page}}, {"ftruncate", []int64{page + 64*pageSize}},
		{"fallocate", []int64{0, page, 4 * pageSize}}, {"punch_hole", []int64{page, pageSize}},
	})
	s, p := spec.Find(shape.name), slices.Clone(in.Prog)
	if in.g.subjectKind(p) != spec.File || !in.g.Allows(s) {
		return
	}
	args := in.g.extend(&p, s, 0).Args[1:]
	for i, number := range shape.numbers {
		args[i].Number = number
	}
	if in.g.oneIn(2) {
		in.g.append(&p, pick(in.g, []string{"store", "store", "pwrite"}))
	}
	in.add(p[len(in.Prog):])
}

// IsOnData reports whether the victim reads, writes or syncs a file's contents.
func (in *Intrusion) IsOnData() bool {
	return in.IsInSync() || slices.ContainsFunc(in.victim.Args, func(a Arg) bool { return a.Name == "count" })
}

// Persist adds a change of any kind, and a sync of what it has changed.
func (in *Intrusion) Persist() {
	in.sequence(pick(in.g, []string{"pwrite", "link", "rename", "unlink", "setxattr", "chmod", "ftruncate"}), "fsync")
}

// Evict adds writeback, and then reclaim of what that has cleaned.
func (in *Intrusion) Evict() { in.sequence("fsync", "drop_caches") }

// Reclaim adds that of all that is clean.
func (in *Intrusion) Reclaim() { in.sequence("drop_caches") }

// Bystander has an intruder look for something next to what the victim changes, which is there
// throughout: another attribute, or another name in the folder. For other victims it does nothing.
func (in *Intrusion) Bystander() {
	name, onFile := in.victim.Syscall.Name, in.g.subject
	makesName := slices.ContainsFunc(in.victim.Args, func(a Arg) bool {
		return a.IsPath() && a.Removes || in.victim.creates(a)
	})
	switch {
	case !in.MayGrow || onFile == "":
	case strings.Contains(name, "xattr") || strings.Contains(name, "acl"):
		in.watch(newCall("setxattr", Arg{Text: onFile}, Arg{Text: "user.z"}, Arg{Number: 8}, Arg{}),
			newCall("getxattr", Arg{Text: onFile}, Arg{Text: "user.z"}))
	case makesName:
		beside := path.Join(path.Dir(onFile), "z")
		in.watch(newCall("mkdir", Arg{Text: beside}, Arg{Number: 0o755}), newCall("stat", Arg{Text: beside}))
	}
}

func (in *Intrusion) watch(makes, looks *Call) {
	if in.g.Allows(makes.Syscall) && in.g.Allows(looks.Syscall) {
		in.beforeVictim(func(head *Prog) { *head = append(*head, makes) })
		in.add(Prog{looks})
	}
}

func newCall(name string, args ...Arg) *Call {
	call := &Call{Syscall: spec.Find(name), Args: args}
	for i := range args {
		args[i].Param = call.Syscall.Arguments[i]
	}
	return call
}

func (in *Intrusion) sequence(names ...string) {
	p := slices.Clone(in.Prog)
	in.g.append(&p, names...)
	if last := p[len(p)-1]; len(p) > len(in.Prog) && last.Syscall.Name == "drop_caches" {
		last.Args[0].Text = "3" // pages and inodes
	}
	in.add(p[len(in.Prog):])
}

// Common adds a call that is chosen as in any program.
func (in *Intrusion) Common() { in.Call(in.g.syscall()) }
