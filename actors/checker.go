package actors

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/fsrace/fsrace/actors/internal/ledger"
	"github.com/fsrace/fsrace/actors/internal/merger"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage"
)

// A checker decodes each trace once, takes its coverage and checks it. It keeps
// replicas of the merged coverage and the ledger only to say less: a stale one
// costs duplicates, which their writers drop.
type checker struct {
	*crew
	analysis *analysis.Checker
	merger   merger.Merger
	ledger   ledger.Ledger
	journals []*storage.Journal
}

func (c *crew) newChecker(ctx context.Context) (behaviour, error) {
	k := &checker{crew: c, analysis: analysis.NewChecker(c.identity.Fs, c.sites)}
	growth, growthErr := c.growth.Restore(ctx, k.merger.Apply)
	findings, findingsErr := c.findings.Restore(ctx, k.ledger.Apply)
	k.journals = []*storage.Journal{growth, findings}
	return k, errors.Join(growthErr, findingsErr)
}

func (k *checker) step(ctx context.Context) error {
	return receive(ctx, k.post, k.finished, 1, each(func(run *messages.RunFinished) error {
		// A trace that is gone has most likely gone all the way to the archive, and
		// then this is a second attempt, which is ignored. If not, the run is kept as corrupt.
		t, err := k.traceOf(ctx, run)
		if err != nil && !errors.Is(err, trace.ErrCorrupt) && !errors.Is(err, storage.ErrTraceGone) {
			return err
		}
		if err := catchUp(ctx, k.journals...); err != nil {
			return err
		}
		analysed := k.analyse(run, t, err == nil && t.Validate() == nil)
		return k.endure(ctx, func() error {
			_, err := k.bus.Publish(ctx, k.identity.Id, messages.Analysed, run.Request.RunId, analysed)
			return err
		})
	}))
}

func (k *checker) analyse(run *messages.RunFinished, t trace.Trace, valid bool) *messages.RunAnalysed {
	analysed := &messages.RunAnalysed{Run: run, Results: t.Results(len(run.Request.Program.GetCalls())), Accesses: uint32(t.Count(trace.Access))}
	if !valid {
		t = nil
	}
	var failure string
	if run.Outcome.IsKernelFailure() {
		crash := k.analysis.Crash(run, t)
		failure = crash.Title
		if k.ledger.WantsCrash(crash) {
			analysed.Crash = crash
		}
	} else if !valid {
		run.Outcome = messages.Outcome_OUTCOME_CORRUPT
	}
	if asked := run.Request.Trial; asked != nil {
		analysed.Trial = &messages.Trial{
			Race: asked.Race, CollisionRunId: asked.CollisionRunId, Hold: asked.Hold, RunId: run.Request.RunId,
			Collided: valid && analysis.Collides(t, asked.Hold), Results: analysed.Results, Failure: failure, Fsck: run.Fsck,
		}
	}
	if valid {
		k.examine(analysed, t)
	}
	return analysed
}

func (k *checker) examine(analysed *messages.RunAnalysed, t trace.Trace) {
	request, examination := analysed.Run.Request, k.analysis.Examine(t)
	analysed.Coverage = k.merger.Lacks(coverage.Of(t))
	analysed.Races = examination.Races(func(race *messages.Race) bool { return k.ledger.Wants(race, request.RunId) })
	if len(request.Quarry.GetSides()) == 2 {
		analysed.Sighting = examination.Seek(request.Program, request.Quarry)
	}
	if k.identity.Program == nil && !analysed.Run.Outcome.IsKernelFailure() {
		analysed.Chances = examination.Chances(request.Schedule, func(race string) bool { return !k.ledger.Collided(race) })
	}
	if request.Origin != messages.Origin_ORIGIN_UNSPECIFIED {
		analysed.Leads = k.leads(analysed, t, examination)
	}
}

// leads counts as news only what the campaign's siblings lack too.
func (k *checker) leads(analysed *messages.RunAnalysed, t trace.Trace, examination *analysis.Examination) *messages.Leads {
	request := analysed.Run.Request
	leads := &messages.Leads{Credits: coverage.Credits(t, k.siblings.merger.Lacks(analysed.Coverage))}
	for _, race := range analysed.Races {
		if race.HiddenBy == "" && !k.ledger.Knows(race.Id) && !k.siblings.ledger.Knows(race.Id) {
			leads.NewRaces++
		}
	}
	if analysed.Run.Outcome != messages.Outcome_OUTCOME_COMPLETE {
		return leads
	}
	if slices.ContainsFunc(leads.Credits, func(c *messages.Credit) bool { return c.Branches > 0 }) {
		leads.Touches = examination.Touches()
	}
	if request.Survey {
		leads.Reversals = examination.Reversals(rand.New(rand.NewPCG(k.seed, request.RunId)), k.merger.HasAlias)
	}
	return leads
}
