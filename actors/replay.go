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

// runner keeps its first error.
func (h Hunter) runner(ctx context.Context, doing string, err *error) hunt.Runner {
	runs := 0
	return func(request *messages.RunRequested) *messages.Sighting {
		if *err != nil {
			return nil
		}
		runs++
		h.Progress(fmt.Sprintf("%s: run %d", doing, runs))
		t, valid, failure := traceOf(ctx, h.VM, request.Program, request.Schedule)
		if *err = failure; failure != nil {
			return nil
		} else if !valid {
			return &messages.Sighting{}
		}
		return h.Checker.Seek(t, request.Program, request.Quarry)
	}
}

// Minimise does at once for a confirmed race what a campaign does in the background.
func (h Hunter) Minimise(ctx context.Context, race *messages.Race) (m *messages.Minimised, err error) {
	m = hunt.Minimise(h.runner(ctx, "minimising "+race.Id, &err), race, rand.New(rand.NewPCG(race.RunId, 0)))
	return m, err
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
	p := hunt.Pursuit{Run: h.runner(ctx, "replaying "+file.Race.Id, &err), Quarry: file.Quarry, Random: rand.New(rand.NewPCG(file.Race.RunId, 0))}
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
	if r = (Replayed{Judgement: p.Judge(file.Quarry, sameKernel), Runs: p.Runs}); err != nil || p.Collision == nil {
		return r, err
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
