package actors

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage"
)

// An archiver moves each run and its trace from the bus to ClickHouse.
type archiver struct {
	*campaign
	analysis    *analysis.Checker
	storedSites map[trace.PC]bool // only to save writing them again
}

func (c *campaign) newArchiver(context.Context) (behaviour, error) {
	return &archiver{campaign: c, analysis: analysis.NewChecker(c.Identity.Fs, c.Sites), storedSites: map[trace.PC]bool{}}, nil
}

func (a *archiver) step(ctx context.Context) error {
	return receive(a.queues.archiver, func(analysed *messages.RunAnalysed, repeated bool) error {
		run := analysed.Run.Request.RunId
		var stored bool
		var err error
		if repeated {
			stored, err = a.Store.HasRun(ctx, a.ID(), run)
		}
		if err == nil && !stored {
			err = a.archive(ctx, analysed)
		}
		if err != nil {
			return err
		}
		return a.Store.DropTrace(ctx, a.ID(), run)
	})
}

// archive stores the run's own row last, so that one which has a row is whole.
func (a *archiver) archive(ctx context.Context, analysed *messages.RunAnalysed) error {
	run := analysed.Run
	t, err := a.Store.FetchTrace(ctx, run)
	if errors.Is(err, storage.ErrTraceGone) {
		return nil // another attempt at this run is in the archive
	}
	if err != nil && !errors.Is(err, trace.ErrCorrupt) {
		return err
	}
	if err := a.storeSites(ctx, t); err != nil {
		return err
	}
	// Confirmations and trials repeat earlier runs, and would count a few programs many times over.
	if run.Outcome == messages.Outcome_OUTCOME_COMPLETE && run.Request.Purpose() == messages.Explore {
		if err := a.Store.PutSiteStats(ctx, a.ID(), run.Request.RunId, a.analysis.Census(t)); err != nil {
			return err
		}
	}
	evidence := analysed.Crash != nil || slices.ContainsFunc(analysed.Races, (*messages.Race).Shown)
	if err := a.Store.ArchiveTrace(ctx, a.ID(), run.Request.RunId, t, evidence); err != nil {
		return err
	}
	program, err := corpus.Format(run.Request.Program)
	if err != nil {
		return err
	}
	return a.Store.PutRun(ctx, a.Identity, analysed, program)
}

func (a *archiver) storeSites(ctx context.Context, t trace.Trace) error {
	var fresh []uint32
	for _, r := range t {
		if r.Kind == trace.Access && !a.storedSites[r.PC] {
			a.storedSites[r.PC], fresh = true, append(fresh, uint32(r.PC))
		}
	}
	return a.Store.PutSites(ctx, a.ID(), a.Sites, fresh)
}

// A projector copies the journals' events to ClickHouse, and keeps the work
// folder within its disk budget.
type projector struct{ *campaign }

func (c *campaign) newProjector(context.Context) (behaviour, error) { return projector{c}, nil }

func (p projector) step(ctx context.Context) error {
	if err := p.Store.KeepWithin(ctx, p.MaxDisk); err != nil {
		return err
	}
	deliveries, err := p.queues.projector.Fetch(storage.ProjectionBatch, time.Second)
	if err != nil {
		return err
	}
	return deliveries.Handle(func() error { return p.Store.Project(context.WithoutCancel(ctx), deliveries) })
}
