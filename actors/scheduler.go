package actors

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/fsrace/fsrace/actors/internal/scheduler"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// errFinished ends a campaign of one program that has nothing left to run.
var errFinished = errors.New("finished")

type schedulerActor struct {
	*campaign
	core                                       *scheduler.Scheduler
	journal, ledger, library, aside, minimiser *storage.Journal
	unsent                                     []storage.Letter
	glanced                                    time.Time // at the journals that seldom grow
}

func (c *campaign) newScheduler(ctx context.Context) (behaviour, error) {
	policy := c.Policy
	if c.Focus != nil {
		policy.Focus = c.Focus.Site
	}
	evolution, err := corpus.NewEvolution(policy)
	if err != nil {
		return nil, err
	}
	spent, err := c.Store.SpentRuns(ctx)
	if err != nil {
		return nil, err
	}
	core := scheduler.New(scheduler.Config{
		Seed: c.Seed, Program: c.Identity.Program, Repeats: c.Repeats, First: c.Schedule, MaxRecords: c.maxRecords(),
		Evolution: evolution, Elsewhere: &c.crew.siblings.ledger, Focus: c.Focus, Spent: spent[c.ID()],
	})
	s := &schedulerActor{
		campaign: c, core: core, journal: c.journal(messages.SchedulerJournal, core.Apply),
		library: c.Store.Journal(messages.EveryCampaign, messages.LibraryJournal, core.Apply), aside: c.journal(messages.AsideJournal, core.Apply),
		minimiser: c.journal(messages.MinimiserJournal, core.Apply),
	}
	if s.ledger, err = c.crew.findings.Restore(ctx, core.Apply); err != nil {
		return nil, err
	}
	return s, c.lease.takeOver(ctx, s.journal)
}

// maxRecords is 0 unless the campaign has a workload.
func (c *campaign) maxRecords() uint64 {
	if c.Identity.Workload == "" {
		return 0
	}
	return cmp.Or(c.MaxRecords, math.MaxUint32)
}

func (s *schedulerActor) step(ctx context.Context) error {
	defer s.board.update(func(status *Status) { status.Seeds, status.SetAside = s.core.Seeds(), s.core.SetAside() })
	if err := s.plan(ctx); err != nil {
		return err
	}
	return receive(ctx, s.post, s.queues.scheduler, batch, each(func(judged *messages.RunJudged) error {
		if s.Window != nil && s.core.Tours(judged.Request.RunId) {
			s.Window(judged)
		}
		// Settle answers only once, so it is each append that waits out an outage.
		for _, event := range s.core.Settle(judged, time.Now()) {
			if err := s.endure(ctx, func() error { return s.record(ctx, event) }); err != nil {
				return err
			}
		}
		return nil
	}))
}

func (s *schedulerActor) record(ctx context.Context, event *messages.Event) error {
	if event.GetRaceMinimised() != nil {
		return s.Store.Record(ctx, s.ID(), messages.MinimiserJournal, event)
	}
	return s.journal.Append(ctx, event)
}

func (s *schedulerActor) close() { s.core.Close() }

func (s *schedulerActor) plan(ctx context.Context) error {
	// Asked before the ledger is read, or its last predictions could be missed.
	finishing := s.Identity.Program != nil && s.core.Idle() && s.drained(ctx, s.queues.ledger)
	if err := errors.Join(s.resize(ctx), s.ledger.CatchUp(ctx), s.glance(ctx)); err != nil {
		return err
	}
	if found := s.core.Found(); found != nil {
		s.board.update(func(status *Status) { status.Found = &analysis.Race{Race: found, Campaign: s.Identity} })
	}
	if finishing && s.core.Idle() || s.core.Found() != nil {
		s.end(errFinished)
	}
	if err := s.journal.Append(ctx, s.core.Reserve()...); err != nil {
		return err
	}
	for _, request := range s.core.Plan(time.Now()) {
		s.unsent = append(s.unsent, storage.Letter{Run: request.RunId, Event: request})
	}
	_, err := s.Store.PublishAll(ctx, s.ID(), messages.Requested, s.unsent)
	if err == nil {
		s.unsent = nil
	}
	return err
}

func (s *schedulerActor) glance(ctx context.Context) error {
	if time.Since(s.glanced) < pollWait {
		return nil
	}
	s.glanced = time.Now()
	return catchUp(ctx, s.library, s.aside, s.minimiser)
}

// firstRuns are asked for only once the ledger has all earlier ones' predictions. The user waits for
// a first race, whose confirmation would otherwise queue behind a window of exploring runs.
const firstRuns = 4

// resize makes the VMs wait for the archiver, which gives no answer that the window could count.
func (s *schedulerActor) resize(ctx context.Context) error {
	archive, err := s.queues.archiver.Progress(ctx)
	status := s.board.read()
	window := status.window()
	switch {
	case archive.Backlog > 4*window, status.Runs < firstRuns && !s.drained(ctx, s.queues.ledger):
		window = 0
	case status.Runs < firstRuns:
		window = min(window, status.VMs)
	}
	s.core.Resize(window)
	return err
}
