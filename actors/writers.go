package actors

import (
	"context"
	"errors"
	"time"

	"github.com/fsrace/fsrace/actors/internal/ledger"
	"github.com/fsrace/fsrace/actors/internal/merger"
	"github.com/fsrace/fsrace/actors/internal/scheduler"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// The three single writers. Each has its core decide, appends the events to its
// journal, which applies them, and only then answers and acknowledges. A crash
// in between delivers the message again, and the core then decides nothing.

func catchUp(ctx context.Context, journals ...*storage.Journal) error {
	for _, journal := range journals {
		if err := journal.CatchUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

type mergerActor struct {
	*campaign
	core    merger.Merger
	journal *storage.Journal
}

func (c *campaign) newMerger(ctx context.Context) (behaviour, error) {
	m := &mergerActor{campaign: c}
	m.journal = c.journal(messages.MergerJournal, m.core.Apply)
	return m, m.journal.CatchUp(ctx)
}

func (m *mergerActor) step(ctx context.Context) error {
	defer m.board.update(func(s *Status) { s.Branches, s.Aliases = m.core.Len() })
	return receive(m.queues.merger, func(analysed *messages.RunAnalysed, _ bool) error {
		if err := m.journal.Append(ctx, m.core.Decide(analysed)...); err != nil {
			return err
		}
		first, err := m.Store.Publish(ctx, m.ID(), messages.Judged, analysed.Run.Request.RunId, m.core.Judge(analysed))
		if first {
			m.board.update(func(s *Status) { s.countRun(analysed.Run.Outcome) })
		}
		return err
	})
}

type ledgerActor struct {
	*campaign
	core    ledger.Ledger
	journal *storage.Journal
}

func (c *campaign) newLedger(ctx context.Context) (behaviour, error) {
	l := &ledgerActor{campaign: c}
	l.journal = c.journal(messages.LedgerJournal, l.core.Apply)
	defer l.report()
	return l, l.journal.CatchUp(ctx)
}

func (l *ledgerActor) step(ctx context.Context) error {
	return receive(l.queues.ledger, func(analysed *messages.RunAnalysed, _ bool) error {
		events := l.core.Decide(analysed)
		if len(events) > 0 {
			defer l.report()
		}
		return l.journal.Append(ctx, events...)
	})
}

func (l *ledgerActor) report() {
	races := l.core.Races()
	l.board.update(func(s *Status) { s.countFindings(races, l.core.Crashes()) })
}

// errFinished ends a campaign of one program that has nothing left to run.
var errFinished = errors.New("finished")

type schedulerActor struct {
	*campaign
	core                     *scheduler.Scheduler
	journal, ledger, library *storage.Journal
}

func (c *campaign) newScheduler(ctx context.Context) (behaviour, error) {
	evolution, err := corpus.NewEvolution(c.Policy)
	if err != nil {
		return nil, err
	}
	core := scheduler.New(scheduler.Config{
		Seed: c.Seed, Window: c.window(), Program: c.Identity.Program, Repeats: c.Repeats, First: c.Schedule,
		Evolution: evolution, Elsewhere: &c.siblings.ledger,
	})
	s := &schedulerActor{
		c, core, c.journal(messages.SchedulerJournal, core.Apply), c.journal(messages.LedgerJournal, core.Apply),
		c.Store.Journal(messages.EveryCampaign, messages.LibraryJournal, core.Apply),
	}
	return s, catchUp(ctx, s.ledger, s.journal)
}

func (s *schedulerActor) step(ctx context.Context) error {
	defer s.board.update(func(status *Status) { status.Seeds = s.core.Seeds() })
	if err := s.plan(ctx); err != nil {
		return err
	}
	return receive(s.queues.scheduler, func(judged *messages.RunJudged, _ bool) error {
		return s.journal.Append(ctx, s.core.Settle(judged, time.Now())...)
	})
}

func (s *schedulerActor) plan(ctx context.Context) error {
	// Asked before the ledger is read, or its last predictions could be missed.
	finishing := s.core.Idle() && s.drained(ctx, s.queues.ledger)
	if err := catchUp(ctx, s.ledger, s.library); err != nil {
		return err
	}
	if finishing && s.core.Idle() {
		s.end(errFinished)
	}
	if err := s.journal.Append(ctx, s.core.Reserve()...); err != nil {
		return err
	}
	for _, request := range s.core.Plan(time.Now()) {
		if _, err := s.Store.Publish(ctx, s.ID(), messages.Requested, request.RunId, request); err != nil {
			return err
		}
	}
	return nil
}
