package hunt

import (
	"cmp"
	"math/rand/v2"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

const (
	// The patched kernel is run until it has crashed this often, to learn how rare the crash is.
	hitsWanted, maxPatchedRuns = 3, 60
	// The base gets this many runs for each of those. If the two kernels crash equally often, the chance
	// that all of two crashes fall to the patched one is then 1 in 121, and of three 1 in 1,331.
	baseRunsEach, hitsNeeded = 10, 2
	// A base that fails in another way in so many first runs will not come as far as the crash.
	maxOtherFailures = 6
)

// An Ending is how one run of a crash's program ended.
type Ending int

// Alike is in the way of the crash that is asked about.
const (
	Survived Ending = iota
	FailedAlike
	FailedOtherwise
)

// A CrashSuspect is a warning, an oops or a hang of the patched kernel.
type CrashSuspect struct {
	Schedule *messages.Schedule // that it was found under
	NewLine  bool               // it is at a line of code that the base lacks

	// Each runs its program under a schedule whose holds are at the patched kernel's sites.
	Patched, Base func(*messages.Schedule) (Ending, error)
}

// Blame is Old once the base has failed alike. No number of runs proves that it never does, so a crash is the
// patch's only if the base lacks its line, or survives many times the runs that the patched kernel needs to crash.
func (s CrashSuspect) Blame(random *rand.Rand) (Blame, error) {
	base := series{run: s.Base, found: s.Schedule, random: random}
	settled := func() bool { return base.alike > 0 || base.blocked() }
	if err := base.extend(hitsWanted*baseRunsEach, settled); err != nil || base.alike > 0 {
		return Old, err
	}
	if s.NewLine {
		return NewCrash, nil
	}
	if base.blocked() {
		return Unclear, nil
	}
	// Under its own schedule the run would only repeat, which says nothing of how rare the crash is.
	patched := series{run: s.Patched, found: s.Schedule, random: random, skipsOwn: true}
	enough := func() bool { return patched.hitsAgainst(base) >= hitsWanted || patched.blocked() }
	if err := patched.extend(maxPatchedRuns, enough); err != nil {
		return Unclear, err
	}
	if err := base.extend(patched.runs*baseRunsEach, settled); err != nil || base.alike > 0 {
		return Old, err
	}
	if patched.hitsAgainst(base) < hitsNeeded {
		return Unclear, nil
	}
	return NewCrash, nil
}

// A series is one kernel's runs of a crash's program.
type series struct {
	run      func(*messages.Schedule) (Ending, error)
	found    *messages.Schedule
	random   *rand.Rand
	skipsOwn bool

	runs, alike, otherwise int
}

// extend goes on until there are so many runs, or it is done.
func (s *series) extend(runs int, done func() bool) error {
	for s.runs < runs && !done() {
		ending, err := s.run(s.next())
		if err != nil {
			return err
		}
		s.runs++
		switch ending {
		case FailedAlike:
			s.alike++
		case FailedOtherwise:
			s.otherwise++
		}
	}
	return nil
}

func (s *series) blocked() bool { return s.otherwise == s.runs && s.runs >= maxOtherFailures }

// hitsAgainst counts every failure if the base has had none, since damaged memory shows in many places.
func (s *series) hitsAgainst(base series) int {
	if base.otherwise == 0 {
		return s.alike + s.otherwise
	}
	return s.alike
}

// next gives the crash's own schedule first. Then it takes turns: that with another seed, new delays
// with its holds, and new delays alone. Each runs to the end, since the kernels' traces differ in length.
func (s *series) next() *messages.Schedule {
	schedule := proto.CloneOf(cmp.Or(s.found, &messages.Schedule{}))
	schedule.Coda, schedule.Deadline = 0, 0
	if s.runs == 0 && !s.skipsOwn {
		return schedule
	}
	holds := schedule.Holds
	for _, hold := range holds {
		// Under other delays the object is elsewhere, and its turn may come sooner.
		hold.Address, hold.Skip = 0, s.random.Uint32N(hold.Skip+1)
	}
	switch s.runs % 3 {
	case 0:
		schedule.Seed = s.random.Uint64()
	case 1:
		schedule = redelayed(s.random, schedule)
		schedule.Holds = holds
	default:
		schedule = redelayed(s.random, schedule)
	}
	return schedule
}
