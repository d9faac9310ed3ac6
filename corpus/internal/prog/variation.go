package prog

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/fsrace/fsrace/corpus/internal/spec"
)

// A sort is what a call mostly works on.
type sort int

const (
	onData sort = iota
	syncs
	onNames
	onAttributes
	onOthers
	sorts
)

// sortsOfCalls spares a campaign working this out again for each gap.
var sortsOfCalls = sync.OnceValue(func() map[*spec.Syscall]sort {
	all := map[*spec.Syscall]sort{}
	for _, s := range spec.Syscalls {
		all[s] = classify(s)
	}
	return all
})

func sortOf(s *spec.Syscall) sort { return sortsOfCalls()[s] }

func classify(s *spec.Syscall) sort {
	has := func(matches func(spec.Param) bool) bool { return slices.ContainsFunc(s.Arguments, matches) }
	switch {
	case strings.Contains(s.Name, "sync"):
		return syncs
	case strings.Contains(s.Name, "xattr") || strings.Contains(s.Name, "acl"):
		return onAttributes
	case has(func(a spec.Param) bool {
		return a.Kind == spec.NewPath || a.IsPath() && a.Removes || a.Object == spec.Dir
	}):
		return onNames
	case has(func(a spec.Param) bool { return a.Name == "count" || a.Name == "length" || a.Name == "source" }):
		return onData
	default:
		return onOthers
	}
}

// An Aim is the kind of mistake that a variation is to bring out.
type Aim int

// There are Aims of them.
const (
	Stale Aim = iota // the victim goes on with what it knew before
	Half             // another call sees half of the victim's change
	Lost             // a change that comes during one sync is left out of the next
	Cycle            // calls queue behind the victim, which then needs one of them
	Freed            // the victim transfers to a block that its file has given up
	Aims
)

// A Variation is one thing that others may do to a victim's file. It is tried on its own,
// since further intruders would undo it, or wait for the victim and then wipe out the harm.
type Variation struct {
	Name string
	// First is a call that takes the same lock first. If the victim has that, the variation is in vain.
	First string
	Aim   Aim
	// suits says how much it has to do with each sort of victim. These are guesses.
	suits [sorts]float64
	add   func(*Intrusion)
}

// Variations are all that there are. A campaign saves their tries by number, so a new one comes last.
var Variations = [...]Variation{
	{"write", "pwrite", Stale, [sorts]float64{1, 0.5, 0.3, 0.2, 0.5}, (*Intrusion).Write},
	{"allocate", "fallocate", Stale, [sorts]float64{1, 1, 0.1, 0.1, 0.5}, (*Intrusion).allocate},
	{"shrink", "ftruncate", Stale, [sorts]float64{1, 0.5, 0.2, 0.1, 0.5}, (*Intrusion).shrink},
	{"evict", "fsync", Stale, [sorts]float64{1.5, 0.3, 0.7, 0.7, 1}, (*Intrusion).evictDirty},
	{"reclaim", "drop_caches", Stale, [sorts]float64{0.3, 1.5, 0.5, 0.3, 0.3}, (*Intrusion).Reclaim},
	{"rename", "link", Stale, [sorts]float64{0.1, 0.3, 1.5, 0.2, 0.3}, (*Intrusion).rename},
	{"set_attribute", "setxattr", Stale, [sorts]float64{0.1, 0.3, 0.2, 1.5, 0.3}, (*Intrusion).setAttribute},
	{"twin", "", Stale, [sorts]float64{0.5, 0.3, 0.5, 0.5, 0.5}, (*Intrusion).Twin},
	{"look", "stat", Half, [sorts]float64{0.5, 0.1, 1.5, 2, 0.5}, (*Intrusion).look},
	{"commit_writeback", "sync", Cycle, [sorts]float64{1, 0.7, 1, 0.5, 1}, (*Intrusion).commitBehindWriteback},
	{"commit_punch", "punch_hole", Cycle, [sorts]float64{0.5, 0.7, 0.1, 0.1, 0.3}, (*Intrusion).commitBehindPunch},
	{"sync_name", "link", Lost, [sorts]float64{syncs: 1}, (*Intrusion).nameAndSync},
	{"sync_change", "pwrite", Lost, [sorts]float64{syncs: 1}, (*Intrusion).changeAndSync},
	{"store", "store", Stale, [sorts]float64{1, 1, 0.1, 0.1, 0.5}, (*Intrusion).store},
	{"direct", "direct_write", Stale, [sorts]float64{0.4, 0.2, 0.05, 0.05, 0.3}, (*Intrusion).transferDirectly},
	{"reuse_blocks", "ftruncate", Freed, [sorts]float64{1, 1, 0.1, 0.1, 0.5}, (*Intrusion).reuseBlocks},
	{"grow", "ftruncate", Stale, [sorts]float64{0.5, 1, 0.05, 0.05, 0.3}, (*Intrusion).grow},
}

// Suits returns how promising the variation is for a victim.
func (v Variation) Suits(victim *spec.Syscall) float64 { return v.suits[sortOf(victim)] }

// Vary adds a variation's intruders, and reports whether it has any. Those that need what the victim makes are left out.
func (in *Intrusion) Vary(v Variation) bool {
	before := in.Prog[len(in.Prog)-1]
	v.add(in)
	last := in.Prog[len(in.Prog)-1]
	if last == before {
		return false
	}
	// A sync that meets another may take a safer path than one that follows it.
	if v.Aim == Lost && last.Syscall.Name == "fsync" && in.g.oneIn(2) {
		in.after = last
	}
	return true
}

// onFile adds some calls on the victim's file, if it has one. That is opened ahead, since an open may wait for the victim.
func (in *Intrusion) onFile(add func(g Generator, p *Prog)) {
	if in.g.subject == "" || in.g.subjectKind(in.Prog) != spec.File {
		return
	}
	if in.mayPrepareFile() {
		in.beforeVictim(func(head *Prog) { in.g.plainDescriptor(head) })
	}
	others := in.Keep(func(c *Call) bool { return c != in.victim })
	before := len(others)
	add(in.g, &others)
	in.add(others[before:])
}

// hasFile reports whether the victim is on a file that exists before it.
func (in *Intrusion) hasFile() bool {
	head := in.Prog[:in.Victim()]
	return in.g.subject != "" && in.g.subjectKind(head) == spec.File && in.g.Image.After(head).Has(in.g.subject)
}

// mayPrepareFile reports whether calls on such a file may be put before the victim.
func (in *Intrusion) mayPrepareFile() bool { return in.MayGrow && in.hasFile() }

// allocate gives blocks to the victim's page and the next three. A store then fills that page if it is mapped.
func (in *Intrusion) allocate() {
	in.onFile(func(g Generator, p *Prog) {
		g.onSubject(p, "fallocate", numbers{"mode": 0, "offset": g.page(), "length": 4 * pageSize})
		if len(p.descriptors(spec.Mapping)) > 0 {
			g.onSubject(p, "store", numbers{"start": 0, "count": pageSize})
		}
	})
}

// grow has the file end within the victim's page, takes it past that, and fills the
// page by a store. Once the page is writable a store takes no lock, and so gets into any sync.
func (in *Intrusion) grow() {
	if in.mayPrepareFile() {
		in.beforeVictim(func(head *Prog) {
			in.g.onSubject(head, "ftruncate", numbers{"length": in.g.page() + pageSize/2})
			if in.IsInSync() {
				in.g.onSubject(head, "store", numbers{"start": 0, "count": 1})
			}
		})
	}
	in.onFile(func(g Generator, p *Prog) {
		g.onSubject(p, "ftruncate", numbers{"length": g.page() + 64*pageSize})
		g.onSubject(p, "store", numbers{"start": 0, "count": pageSize})
	})
}

// shrink cuts the victim's page off, or takes its block away. A victim that has
// that page locked has not come to the next, so now and then it is that one, which is then written anew.
func (in *Intrusion) shrink() {
	in.onFile(func(g Generator, p *Prog) {
		from := g.page() + pick(g, []int64{0, 0, 0, pageSize})
		if g.oneIn(4) {
			g.onSubject(p, "punch_hole", numbers{"offset": from, "count": pageSize})
		} else {
			g.onSubject(p, "ftruncate", numbers{"length": from})
		}
		if from > g.page() {
			g.onSubject(p, "pwrite", numbers{"offset": from, "count": 2 * pageSize})
		}
	})
}

// reuseBlocks frees the block of the victim's page, and commits that. Free space is then trimmed, or goes to
// another file. Until one of those, a transfer to a block that a file no longer has does no harm that shows.
func (in *Intrusion) reuseBlocks() {
	in.onFile(func(g Generator, p *Prog) {
		if g.oneIn(2) {
			g.onSubject(p, "punch_hole", numbers{"offset": g.page(), "count": 16 * pageSize})
		} else {
			g.onSubject(p, "ftruncate", numbers{"length": g.page()})
		}
		g.onSubject(p, "fsync", nil)
		g.onSubject(p, "fitrim", numbers{"start": 0, "length": 1 << 40, "least": 0})
		g.subject = fmt.Sprint("n", len(*p))
		g.onSubject(p, "pwrite", numbers{"offset": 0, "count": 16 * pageSize})
		g.onSubject(p, "fsync", nil)
	})
}

// store makes the victim's page dirty through a fault, which needs none of the locks that keep writes out.
func (in *Intrusion) store() {
	in.onFile(func(g Generator, p *Prog) {
		g.onSubject(p, "store", numbers{"start": 0, "count": pick(g, []int64{100, 2 * pageSize})})
	})
}

// transferDirectly goes past the page cache, and mostly shares the inode's lock.
func (in *Intrusion) transferDirectly() {
	in.onFile(func(g Generator, p *Prog) {
		name := pick(g, []string{"direct_write", "direct_write", "direct_read"})
		g.onSubject(p, name, numbers{"offset": g.page(), "count": pageSize})
	})
}

// evictDirty sees to it that writeback has something to do.
func (in *Intrusion) evictDirty() {
	if in.mayPrepareFile() && !in.isDirty() {
		in.Dirty()
	}
	in.Evict()
}

// isDirty reports whether the victim's file was last written to, and not synced.
func (in *Intrusion) isDirty() bool {
	for _, call := range slices.Backward(in.Prog[:in.Victim()]) {
		if sortOf(call.Syscall) == syncs {
			break
		}
		if name := call.Syscall.Name; call.Path() == in.g.subject && (strings.Contains(name, "write") || name == "store") {
			return true
		}
	}
	return false
}

// rename makes or removes a name. No commit follows its sync, since that would make up for what the sync has missed.
func (in *Intrusion) rename() { in.sequence(pick(in.g, []string{"link", "rename", "unlink"}), "fsync") }

// nameAndSync is rename with a name that is free, so that it is sure to change something.
func (in *Intrusion) nameAndSync() {
	name := pick(in.g, []string{"link", "rename"})
	in.onFile(func(g Generator, p *Prog) {
		g.plainDescriptor(p)
		if call := g.onSubject(p, name, nil); call != nil {
			call.Args[1].Text = g.subject + "-new"
		}
		g.onSubject(p, "fsync", nil)
	})
}

func (in *Intrusion) changeAndSync() {
	in.sequence(pick(in.g, []string{"pwrite", "pwrite", "ftruncate", "fallocate", "setxattr"}), "fsync")
}

func (in *Intrusion) setAttribute() {
	in.sequence(pick(in.g, []string{"setxattr", "setxattr", "removexattr", "chmod", "chown"}), "fsync")
}

// look adds calls that change nothing, each on a thread of its own, since some will wait for the victim.
func (in *Intrusion) look() {
	switch sortOf(in.victim.Syscall) {
	case onAttributes:
		in.sequence("listxattr")
		in.sequence("stat")
	case onNames:
		in.sequence("stat")
		in.sequence("getdents")
	default:
		in.onFile(func(g Generator, p *Prog) {
			g.onSubject(p, "pread", numbers{"count": 4 * pageSize, "offset": g.page()})
		})
		in.sequence("load")
	}
}

// commitBehindWriteback and commitBehindPunch have a call wait for the victim while it has part of
// a transaction, and a commit for that call. If the victim then needs the commit, all three are stuck.
func (in *Intrusion) commitBehindWriteback() {
	if !in.IsInSync() && !in.g.oneIn(3) {
		in.DirtyElsewhere()
	}
	in.onFile(func(g Generator, p *Prog) { g.onSubject(p, "fsync", nil) })
	in.commit()
}

func (in *Intrusion) commitBehindPunch() {
	in.onFile(Generator.punchAcross)
	in.commit()
}

// commit first syncs a new folder. That needs none of the victim's pages, at which sync would wait before it commits.
func (in *Intrusion) commit() {
	folder := newCall("opendir", Arg{Text: "."})
	calls := Prog{newCall("mkdir", Arg{Text: "y"}, Arg{Number: 0o755}), folder, newCall("fsync", Arg{From: folder})}
	if in.g.Allows(spec.Find("fsync")) {
		in.add(calls)
	}
	in.sequence("sync")
}
