package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/prose"
)

const maxWriters = 5

// A tally counts the accesses to a field: all, and those under each lock.
type tally struct {
	all   uint64
	under map[string]uint64
}

// count leaves out an object's initialisation, which follows no rule. A reader's
// hold of a lock protects a read, but no write.
func count(stats []*messages.SiteStat, writes bool) tally {
	t := tally{under: map[string]uint64{}}
	for _, stat := range stats {
		if stat.Initialising || stat.Writes != writes {
			continue
		}
		t.all += stat.Count
		names := map[string]bool{}
		for _, lock := range stat.Locks {
			if name, shared := strings.CutSuffix(lock, messages.SharedSuffix); !shared || !writes {
				names[name] = true
			}
		}
		for name := range names {
			t.under[name] += stat.Count
		}
	}
	return t
}

// guard infers the lock of a field: the one that most writes hold, if more than
// half do. Among equals it is the one that more reads hold, and then a neighbour of the field.
func guard(field string, writes, reads tally) string {
	owner, _, _ := strings.Cut(field, ".")
	nearness := func(lock string) int { return strings.Count("."+lock, "."+owner+".") }
	locks := slices.SortedFunc(maps.Keys(writes.under), func(a, b string) int {
		return cmp.Or(cmp.Compare(writes.under[b], writes.under[a]), cmp.Compare(reads.under[b], reads.under[a]),
			cmp.Compare(nearness(b), nearness(a)), cmp.Compare(a, b))
	})
	if len(locks) == 0 || 2*writes.under[locks[0]] <= writes.all {
		return ""
	}
	return locks[0]
}

func (r raceReport) rule(p *page) {
	writes, reads := count(r.stats, true), count(r.stats, false)
	if writes.all == 0 {
		return
	}
	p.line()
	lock := guard(r.Field, writes, reads)
	if lock == "" {
		p.wrap("Rule: ", fmt.Sprintf("none found: no lock is held at most of the %s seen.",
			prose.Plural(writes.all, "write")))
	} else {
		text := fmt.Sprintf("written under %s in %d of %d accesses, and read under it in %d of %d.",
			lock, writes.under[lock], writes.all, reads.under[lock], reads.all)
		p.wrap("Rule: ", text+r.breaches(lock, writes, reads))
	}
	r.otherWriters(p, lock)
}

func (r raceReport) breaches(lock string, writes, reads tally) (text string) {
	for i, side := range r.sides() {
		kind, t := "read", reads
		if side.Writes() {
			kind, t = "write", writes
		}
		protects := func(l *messages.HeldLock) bool { return l.Name == lock && (!l.Shared || !side.Writes()) }
		switch others := t.all - t.under[lock]; {
		case slices.ContainsFunc(side.Locks, protects):
		case others > 1:
			text += fmt.Sprintf(" %s's %s is one of the other %d.", labels[i], kind, others)
		default:
			text += fmt.Sprintf(" %s's %s is without it.", labels[i], kind)
		}
	}
	return cmp.Or(text, " A and B each hold a lock of that name, but not the same one.")
}

func (r raceReport) otherWriters(p *page, lock string) {
	byPlace := map[string][]*messages.SiteStat{}
	for _, stat := range r.stats {
		if stat.Writes && !stat.Initialising && stat.Pc != r.First.Pc && stat.Pc != r.Second.Pc {
			place := stat.Source.GetFunction() + " " + stat.Source.Location()
			byPlace[place] = append(byPlace[place], stat)
		}
	}
	places := slices.SortedFunc(maps.Keys(byPlace), func(a, b string) int {
		return cmp.Or(cmp.Compare(count(byPlace[b], true).all, count(byPlace[a], true).all), cmp.Compare(a, b))
	})
	if len(places) > 0 {
		p.line("Other writers:")
	}
	for _, place := range places[:min(len(places), maxWriters)] {
		t := count(byPlace[place], true)
		text := prose.Plural(t.all, "write")
		if lock != "" {
			text += fmt.Sprintf(", %d locked", t.under[lock])
		}
		p.line("  ", place, " (", text, ")")
	}
	if more := len(places) - maxWriters; more > 0 {
		p.line(fmt.Sprintf("  and %d more, in the SQL view site_stats", more))
	}
}
