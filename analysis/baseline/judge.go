package baseline

import (
	"maps"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/messages"
)

// Add notes a finding with its verdict, unless one of fsrace's rules hides it. The sites are those of its kernel.
func (b *Baseline) Add(entry finding.Entry, sites *messages.SiteTable) {
	b.init()
	said := remark{entry.Triage.GetVerdict(), strings.Join(strings.Fields(entry.Triage.GetNote()), " ")}
	switch {
	case entry.Harmful() && entry.Confirmed && (entry.Shown() || entry.Triage != nil):
		note := strings.Trim(said.verdict+": "+said.note, ": ")
		b.addHarm(harmOf(entry.Kind, entry.Fs, entry.Title, sites), note)
	case entry.Harmful():
	case entry.Triage != nil && entry.Confirmed:
		b.add(raceOf(entry.Race), said)
	case entry.Shown():
		b.add(raceOf(entry.Race), remark{verdict: open})
	case entry.HiddenBy == "":
		b.add(raceOf(entry.Race), remark{verdict: predicted})
	}
}

// SetLocks notes the locks that each function held at all its accesses to one field.
func (b *Baseline) SetLocks(fs, name string, stats []*messages.SiteStat, function func(pc uint32) string) {
	b.init()
	f := field{fs, word(name)}
	always := alwaysHeld(stats, function)
	maps.DeleteFunc(b.locks, func(g guard, _ bool) bool {
		_, seen := always[g.function]
		return g.field == f && seen
	})
	for function, held := range always {
		for _, lock := range held {
			b.locks[guard{f, word(strings.TrimSuffix(lock, messages.SharedSuffix)), word(function)}] = true
		}
	}
}

// alwaysHeld returns, by function, the locks of all its accesses but those that initialise.
func alwaysHeld(stats []*messages.SiteStat, function func(pc uint32) string) map[string][]string {
	always := map[string][]string{}
	for _, stat := range stats {
		if stat.Initialising {
			continue
		}
		name := function(stat.Pc)
		held, seen := always[name]
		if !seen {
			held = slices.Clone(stat.Locks)
		}
		always[name] = slices.DeleteFunc(held, func(lock string) bool { return !slices.Contains(stat.Locks, lock) })
	}
	return always
}

// Blame holds a finding against the baseline, given its kernel's sites and changed functions, in order.
func (b *Baseline) Blame(entry finding.Entry, sites *messages.SiteTable, changed []string) verdict.Blame {
	if entry.Harmful() {
		return b.suspectHarm(entry, sites, changed).Blame()
	}
	return b.suspectRace(entry.Race, changed).Blame()
}

// suspectRace goes by functions. No campaign finds every race, so one
// that no changed function has a part in was there before, seen or not.
func (b *Baseline) suspectRace(r *messages.Race, changed []string) verdict.Suspect {
	key, sides := raceOf(r), []*messages.Side{r.First, r.Second}
	_, known := b.races[key]
	knownSides := b.sidesOn(key.field)
	s := verdict.Suspect{InBase: known, Unchanged: true, FieldRaced: len(knownSides) > 0, NewReader: true}
	for i, side := range sides {
		if !passesThrough(side, changed) {
			continue
		}
		s.Unchanged = false
		if side.Writes() && !slices.Contains(knownSides, "write:"+word(side.Function())) {
			s.NewWriter = true
		}
		for _, lock := range sides[1-i].Locks {
			if b.locks[guard{key.field, word(lock.Name), word(side.Function())}] && !side.Holds(lock.Name) {
				s.Guards = []string{race.Locked}
			}
		}
	}
	return s
}

func (b *Baseline) sidesOn(f field) (sides []string) {
	for other := range b.races {
		if other.field == f && f.name != noField {
			sides = append(sides, other.sides[:]...)
		}
	}
	return sides
}

func passesThrough(side *messages.Side, sorted []string) bool {
	return slices.ContainsFunc(side.Stack, func(frame *messages.Frame) bool {
		_, found := slices.BinarySearch(sorted, frame.Function)
		return found
	})
}
