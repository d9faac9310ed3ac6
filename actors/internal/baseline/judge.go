package baseline

import (
	"maps"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/actors/internal/hunt"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
)

// AddRace notes a race with its verdict, unless one of fsrace's rules hides it.
func (b *Baseline) AddRace(r analysis.Race) {
	switch b.init(); {
	case r.Triage != nil && r.Confirmed:
		b.add(raceOf(r.Race), verdict{r.Triage.Verdict, strings.Join(strings.Fields(r.Triage.Note), " ")})
	case r.Shown():
		b.add(raceOf(r.Race), verdict{word: open})
	case r.HiddenBy == "":
		b.add(raceOf(r.Race), verdict{word: predicted})
	}
}

// SetLocks notes the locks that each function held at all its accesses to one field.
func (b *Baseline) SetLocks(fs, name string, stats []*messages.SiteStat, function func(pc uint32) string) {
	b.init()
	f, always := field{fs, word(name)}, map[string][]string{}
	for _, stat := range slices.DeleteFunc(slices.Clone(stats), func(s *messages.SiteStat) bool { return s.Initialising }) {
		if held, seen := always[function(stat.Pc)]; seen {
			always[function(stat.Pc)] = slices.DeleteFunc(held, func(lock string) bool { return !slices.Contains(stat.Locks, lock) })
		} else {
			always[function(stat.Pc)] = slices.Clone(stat.Locks)
		}
	}
	maps.DeleteFunc(b.locks, func(g guard, _ bool) bool { _, seen := always[g.function]; return g.field == f && seen })
	for function, held := range always {
		for _, lock := range held {
			b.locks[guard{f, word(strings.TrimSuffix(lock, messages.SharedSuffix)), word(function)}] = true
		}
	}
}

// Blame holds a race against the baseline, given the changed functions in order. No campaign finds
// every race, so one that no changed function has a part in was there before, seen or not.
func (b *Baseline) Blame(r *messages.Race, changed []string) hunt.Blame {
	isChanged := func(f *messages.Frame) bool { _, found := slices.BinarySearch(changed, f.Function); return found }
	key, sides := raceOf(r), []*messages.Side{r.First, r.Second}
	if _, known := b.races[key]; known {
		return hunt.Old
	} else if !slices.ContainsFunc(slices.Concat(r.First.Stack, r.Second.Stack), isChanged) {
		return hunt.Overlooked
	}
	var writers []string
	for other := range b.races {
		if other.field == key.field && key.name != noField {
			writers = append(writers, other.sides[:]...)
		}
	}
	s := hunt.Suspect{FieldRaced: len(writers) > 0, NewReader: true}
	for i, side := range sides {
		s.NewWriter = s.NewWriter || side.Writes() && !slices.Contains(writers, "write:"+word(side.Function())) && slices.ContainsFunc(side.Stack, isChanged)
		for _, lock := range sides[1-i].Locks {
			if b.locks[guard{key.field, word(lock.Name), word(side.Function())}] && !side.Holds(lock.Name) && slices.ContainsFunc(side.Stack, isChanged) {
				s.InBase.FixedBy = []string{"locked"}
			}
		}
	}
	return s.Blame()
}
