package actors

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/fsrace/fsrace/actors/internal/hunt"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// A Verdict is what a replay says of a race.
type Verdict = hunt.Verdict

// The verdicts.
const (
	StillRaces   = hunt.StillRaces
	Fixed        = hunt.Fixed
	NotReached   = hunt.NotReached
	Inconclusive = hunt.Inconclusive
)

// A Hunter makes known races collide in one VM, and stores nothing.
type Hunter struct {
	VM       *vmhost.VM
	Checker  *analysis.Checker // of that VM's kernel
	Progress func(line string)
}

// A search is the runs of one minimisation or replay.
type search struct {
	Hunter
	doing   string
	runs    int
	failure string // the title of the first failure of the kernel
	err     error  // the first, after which there are no runs
}

func (s *search) runner(ctx context.Context) hunt.Runner {
	return func(request *messages.RunRequested) (sighting *messages.Sighting) {
		if s.err == nil {
			sighting, s.err = s.run(ctx, request)
		}
		return sighting
	}
}

func (s *search) run(ctx context.Context, request *messages.RunRequested) (*messages.Sighting, error) {
	s.runs++
	s.Progress(fmt.Sprintf("%s: run %d", s.doing, s.runs))
	instructions, err := corpus.Flatten(request.Program)
	if err != nil {
		return nil, err
	}
	result, err := s.VM.Run(ctx, instructions, request.Schedule)
	if err != nil {
		return nil, err
	}
	if s.failure == "" && result.Outcome.IsKernelFailure() {
		s.failure = s.titleOf(result)
	}
	if result.Trace.Validate() != nil {
		return &messages.Sighting{}, nil
	}
	return s.Checker.Seek(result.Trace, request.Program, request.Quarry), nil
}

// Minimise does at once for a confirmed race what a campaign does in the background.
func (h Hunter) Minimise(ctx context.Context, race *messages.Race) (*messages.Minimised, error) {
	s := &search{Hunter: h, doing: "minimising " + race.Id}
	m := hunt.Minimise(s.runner(ctx), race, rand.New(rand.NewPCG(race.RunId, 0)))
	return m, s.err
}

// A Replayed is what came of a replay.
type Replayed struct {
	hunt.Judgement
	Runs, Hits int            // under the schedule that collides; if none does, all runs and no hits
	Searched   int            // runs that it took to find that schedule
	Collision  *messages.Race // as it collided, if it did
}

// Replay makes a race collide some times. Unless its own schedule does so, it searches
// for one, with up to scouts new delays for the minimised program and for the whole.
func (h Hunter) Replay(ctx context.Context, file *messages.RaceFile, sameKernel bool, times, scouts int) (r Replayed, err error) {
	s := &search{Hunter: h, doing: "replaying " + file.Race.Id}
	p := hunt.Pursuit{Run: s.runner(ctx), Quarry: file.Quarry, Random: rand.New(rand.NewPCG(file.Race.RunId, 0))}
	forms := []*messages.Race{file.Race}
	if minimised := file.Minimised.GetRace(); minimised != nil {
		forms = []*messages.Race{minimised, file.Race}
	}
	if sameKernel {
		p.Try(file.Race.Program, file.Race.Schedule)
	}
	for i := 0; p.Collision == nil && i < len(forms); i++ {
		p.Chase(forms[i].Program, forms[i].Schedule, scouts)
	}
	r = Replayed{Judgement: p.Judge(file.Quarry, sameKernel).Given(s.failure), Runs: p.Runs}
	if s.err != nil || p.Collision == nil {
		return r, s.err
	}
	r.Searched, r.Runs, r.Collision = p.Runs-1, times, p.Collision
	r.Hits, err = Replay(ctx, h.VM, p.Collision, times-1)
	r.Hits++
	return r, err
}

// Debug repeats a collision that Replay has made, and stops the guest as the second side comes to
// its access. QEMU then waits for gdb on a Unix socket, and the VM can make no more runs.
func (h Hunter) Debug(ctx context.Context, collision *messages.Race, socket string) error {
	instructions, err := corpus.Flatten(collision.Program)
	if err != nil {
		return err
	}
	result, err := h.VM.Run(ctx, instructions, collision.Schedule)
	if err != nil {
		return err
	}
	return h.VM.Debug(ctx, instructions, collision.Schedule, result, collision.Second.Seq, socket)
}

func readMinimised(ctx context.Context, store *storage.Store, campaign string) (map[string]*messages.Minimised, error) {
	byRace := map[string]*messages.Minimised{}
	journal := store.Journal(campaign, messages.MinimiserJournal, func(event *messages.Event) {
		if m := event.GetRaceMinimised(); m != nil {
			byRace[m.Id] = m
		}
	})
	return byRace, journal.CatchUp(ctx)
}

// RecordMinimised journals a minimised race, for reports and later exports.
func RecordMinimised(ctx context.Context, store *storage.Store, campaign string, m *messages.Minimised) error {
	return store.Record(ctx, campaign, messages.MinimiserJournal, &messages.Event{Change: &messages.Event_RaceMinimised{RaceMinimised: m}})
}
