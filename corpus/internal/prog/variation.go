package prog

import (
	"slices"
	"strings"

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

func sortOf(s *spec.Syscall) sort {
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

// A Variation is one thing that others may do to a victim's file. It is tried on its own,
// since further intruders would undo it, or wait for the victim and then wipe out the harm.
type Variation struct {
	// First is a call that takes the same lock first. If the victim has that, the variation is in vain.
	First string
	// Queues says that it is meant to wait for the victim. The others are to run to their end.
	Queues bool
	// suits says how much it has to do with each sort of victim. These are guesses.
	suits [sorts]float64
	add   func(*Intrusion)
}

// Variations are all that there are.
var Variations = [...]Variation{
	{"pwrite", false, [sorts]float64{1, 0.5, 0.3, 0.2, 0.5}, (*Intrusion).Write},
	{"fallocate", false, [sorts]float64{1, 1, 0.1, 0.1, 0.5}, (*Intrusion).grow},
	{"ftruncate", false, [sorts]float64{1, 0.5, 0.2, 0.1, 0.5}, (*Intrusion).shrink},
	{"fsync", false, [sorts]float64{1.5, 0.3, 0.7, 0.7, 1}, (*Intrusion).Evict},
	{"drop_caches", false, [sorts]float64{0.3, 1.5, 0.5, 0.3, 0.3}, (*Intrusion).Reclaim},
	{"link", false, [sorts]float64{0.1, 1, 1.5, 0.2, 0.3}, (*Intrusion).rename},
	{"setxattr", false, [sorts]float64{0.1, 0.3, 0.2, 1.5, 0.3}, (*Intrusion).setAttribute},
	{"", false, [sorts]float64{0.5, 0.3, 0.5, 0.5, 0.5}, (*Intrusion).Twin},
	{"sync", true, [sorts]float64{1, 0.7, 1, 0.5, 1}, (*Intrusion).commitBehindWriteback},
	{"punch_hole", true, [sorts]float64{0.5, 0.7, 0.1, 0.1, 0.3}, (*Intrusion).commitBehindPunch},
}

// Suits returns how promising the variation is for a victim.
func (v Variation) Suits(victim *spec.Syscall) float64 { return v.suits[sortOf(victim)] }

// Vary adds a variation's intruders.
func (in *Intrusion) Vary(v Variation) { v.add(in) }

// onFile adds some calls on the victim's file, if it has one. That is opened ahead, since an open may wait for the victim.
func (in *Intrusion) onFile(add func(g Generator, p *Prog)) {
	if in.g.subject == "" || in.g.subjectKind(in.Prog) != spec.File {
		return
	}
	if in.MayGrow && in.g.Image.After(in.Prog[:in.Victim()]).Has(in.g.subject) {
		in.beforeVictim(func(head *Prog) { in.g.plainDescriptor(head) })
	}
	others := in.Keep(func(c *Call) bool { return c != in.victim })
	before := len(others)
	add(in.g, &others)
	in.add(others[before:])
}

// grow takes the file past the victim's page, mostly with blocks. Half the time a store then fills that page.
func (in *Intrusion) grow() {
	in.onFile(func(g Generator, p *Prog) {
		if g.oneIn(3) {
			g.onSubject(p, "ftruncate", numbers{"length": g.page() + 64*pageSize})
		} else {
			g.onSubject(p, "fallocate", numbers{"mode": 0, "offset": g.page(), "length": 4 * pageSize})
		}
		if g.oneIn(2) {
			g.onSubject(p, "store", numbers{"start": 0, "count": pageSize})
		}
	})
}

// shrink cuts the victim's page off, or takes its block away.
func (in *Intrusion) shrink() {
	in.onFile(func(g Generator, p *Prog) {
		if g.oneIn(4) {
			g.onSubject(p, "punch_hole", numbers{"offset": g.page(), "count": pageSize})
		} else {
			g.onSubject(p, "ftruncate", numbers{"length": g.page()})
		}
	})
}

// rename makes or removes a name. No commit follows its sync, since that would make up for what the sync has missed.
func (in *Intrusion) rename() { in.sequence(pick(in.g, []string{"link", "rename", "unlink"}), "fsync") }

func (in *Intrusion) setAttribute() {
	in.sequence(pick(in.g, []string{"setxattr", "setxattr", "removexattr", "chmod", "chown"}), "fsync")
}

// commitBehindWriteback and commitBehindPunch have a call wait for the victim while it has part of
// a transaction, and a commit for that call. If the victim then needs the commit, all three are stuck.
func (in *Intrusion) commitBehindWriteback() {
	in.onFile(func(g Generator, p *Prog) { g.onSubject(p, "fsync", nil) })
	in.sequence("sync")
}

// The punch zeroes a part of the victim's page, and frees the next.
func (in *Intrusion) commitBehindPunch() {
	in.onFile(func(g Generator, p *Prog) {
		g.onSubject(p, "punch_hole", numbers{"offset": g.page() + 100, "count": 2 * pageSize})
	})
	in.sequence("sync")
}
