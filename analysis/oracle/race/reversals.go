package race

import (
	"math/rand/v2"
	"slices"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/conflict"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/detect"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/explain"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

const (
	// Of each kind, in one answer. A few from each of many programs bring more than all those of one.
	maxReversals = 4
	// Whether a write can overtake a read depends on the program, so a read gets a few chances.
	maxOvertakes = 3
)

// A direction is two sites in an order. For an overtake it is the read alone,
// since its hold meets every write that can come.
type direction struct{ first, second trace.PC }

// offeredBy counts how often Reversals has returned each direction.
var offeredBy = index.PerKernel(func(*index.Kernel) map[direction]int { return map[direction]int{} })

// Reversals looks for two accesses whose other order is unseen: it
// is not in this trace, nor is it an alias pair that is known. Each comes with the
// holds that should turn it round, if the run is repeated with them.
func Reversals(
	indexed *index.Run, random *rand.Rand, known func(write, read trace.PC) bool,
) (reversals []*messages.Reversal) {
	run, t := conflict.Of(indexed), indexed.Trace
	s := survey{
		run: run, t: t, random: random, known: known, offered: offeredBy(run.Kernel), seen: map[direction]bool{},
	}
	byChance := s.byChance()
	var cases []explain.Case
	for _, pair := range slices.Concat(byChance, s.ordered()) {
		cases = append(cases, explain.Case{Conflict: run.Conflict(pair), Race: &messages.Race{}})
	}
	explain.Describe(run, cases)
	overtakes := 0
	for i, described := range cases {
		race := described.Race
		reversal := &messages.Reversal{First: race.Second.Pc, Second: race.First.Pc, Ordered: i >= len(byChance)}
		if reversal.Ordered {
			// With a lock in the writer's way, or no name, the read is not worth a run.
			writerIsLocked := slices.ContainsFunc(race.Second.Locks, isExclusive)
			if race.Blocked || described.Field().Name == "" || !writerIsLocked || overtakes == maxReversals {
				continue
			}
			overtakes++
			s.offered[direction{first: t[described.First].PC}]++
		}
		reversal.Holds = reversing(race)
		if reversal.Holds != nil {
			reversals = append(reversals, reversal)
		}
	}
	return reversals
}

func isExclusive(lock *messages.HeldLock) bool { return !lock.Shared }

type survey struct {
	offered map[direction]int
	run     *conflict.Run
	t       trace.Trace
	random  *rand.Rand
	known   func(write, read trace.PC) bool
	seen    map[direction]bool // among the pairs that nothing orders
}

func (s *survey) pairs(without detect.Parts) []detect.Pair {
	pairs := s.run.Predict(without)
	s.random.Shuffle(len(pairs), func(i, j int) { pairs[i], pairs[j] = pairs[j], pairs[i] })
	return pairs
}

// byChance returns pairs that at most a lock keeps apart, which lets either go first.
// Those in which a write came too late for a read lead, since to turn one of them
// round is new alias coverage.
func (s *survey) byChance() (chosen []detect.Pair) {
	pairs := s.pairs(detect.Locksets)
	for _, p := range pairs {
		s.seen[direction{s.t[p.First].PC, s.t[p.Second].PC}] = true
	}
	for _, missed := range []bool{true, false} {
		for _, p := range pairs {
			first, second := s.t[p.First], s.t[p.Second]
			other := direction{second.PC, first.PC}
			suits := missed && second.Writes() && first.Flags.Has(trace.Read) && len(chosen) < maxReversals*3/4 ||
				!missed && second.Flags.Has(trace.Read) && len(chosen) < maxReversals
			if suits && !s.seen[other] && s.offered[other] == 0 && !s.known(second.PC, first.PC) {
				s.offered[other] = 1
				chosen = append(chosen, p)
			}
		}
	}
	return chosen
}

// ordered returns reads of the program's with a later write that no lock keeps from them.
// The run has the two ordered, but often only by what the reader did next: had it
// been slower, the write would have come all the same. No prediction can see that.
func (s *survey) ordered() (chosen []detect.Pair) {
	callers := map[trace.ContextID]bool{} // true for the program's threads, and false for the one that mounts
	for seq := range s.t {
		if r := &s.t[seq]; r.Kind == trace.Syscall {
			callers[r.Context] = r.Size < trace.Mount
		}
	}
	held := map[trace.PC]bool{}
	for _, p := range s.pairs(detect.AllOrdering() &^ detect.Ordering(trace.Task)) {
		read, write := s.t[p.First], s.t[p.Second]
		ofProgram, calls := callers[write.Context]
		if !callers[read.Context] || calls && !ofProgram ||
			read.Writes() || write.Flags.Has(trace.Unchanged) ||
			held[read.PC] {
			continue
		}
		if s.seen[direction{read.PC, write.PC}] || s.offered[direction{first: read.PC}] == maxOvertakes {
			continue
		}
		held[read.PC] = true
		chosen = append(chosen, p)
		// Describing one is dear, and most will then be found wanting.
		if len(chosen) == 8*maxReversals {
			break
		}
	}
	return chosen
}

// reversing has the earlier side wait for the later: at its access, or if it is
// in the way there, at a gate that opens as the later comes to its own.
func reversing(race *messages.Race) []*messages.Hold {
	if !race.Blocked {
		return []*messages.Hold{hold(race.First, race.Second, 1, patientUS)}
	}
	if len(race.Gates) == 0 {
		return nil
	}
	return gated(race, race.Gates[0], 1, 1)
}
