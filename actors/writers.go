package actors

import (
	"context"
	"time"

	"github.com/fsrace/fsrace/actors/internal/ledger"
	"github.com/fsrace/fsrace/actors/internal/merger"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// The single writers, of which scheduler.go has the third. Each has its core decide, appends the events to its
// journal, which applies them, and only then answers and acknowledges. A crash
// in between delivers the message again, and the core then decides nothing.

func catchUp(ctx context.Context, journals ...*storage.Journal) (err error) {
	for i := 0; err == nil && i < len(journals); i++ {
		err = journals[i].CatchUp(ctx)
	}
	return err
}

type mergerActor struct {
	*campaign
	core    merger.Merger
	journal *storage.Journal
}

func (c *campaign) newMerger(ctx context.Context) (_ behaviour, err error) {
	m := &mergerActor{campaign: c}
	if m.journal, err = c.crew.growth.Restore(ctx, m.core.Apply); err != nil {
		return nil, err
	}
	return m, c.lease.takeOver(ctx, m.journal)
}

func (m *mergerActor) step(ctx context.Context) error {
	defer m.board.update(func(s *Status) { s.Branches, s.Aliases = m.core.Len() })
	return receive(ctx, m.post, m.queues.merger, batch, func(runs []*messages.RunAnalysed, _ bool) error {
		var judgements []storage.Letter
		for _, analysed := range runs {
			if err := m.journal.Append(ctx, m.core.Decide(analysed)...); err != nil {
				return err
			}
			judgements = append(judgements, storage.Letter{Run: analysed.Run.Request.RunId, Event: m.core.Judge(analysed)})
		}
		first, err := m.Store.PublishAll(ctx, m.ID(), messages.Judged, judgements)
		for i, analysed := range runs {
			if first[i] {
				m.board.update(func(s *Status) { s.countRun(analysed.Run.Outcome) })
			}
		}
		return err
	})
}

type ledgerActor struct {
	*campaign
	core    ledger.Ledger
	journal *storage.Journal

	changed   bool // since the last report
	reported  time.Time
	reporting time.Duration
}

func (c *campaign) ledgerQueue(ctx context.Context) (*storage.Queue, error) {
	return c.Store.QueueOf(ctx, c.ID(), "ledger", messages.Analysed, messages.Rechecked)
}

func (c *campaign) newLedger(ctx context.Context) (_ behaviour, err error) {
	l := &ledgerActor{campaign: c, changed: true}
	if l.journal, err = c.crew.findings.Restore(ctx, l.core.Apply); err != nil {
		return nil, err
	}
	return l, c.lease.takeOver(ctx, l.journal)
}

func (l *ledgerActor) step(ctx context.Context) error {
	defer func() {
		if time.Since(l.reported) > 20*l.reporting {
			l.report()
		}
	}()
	return receive(ctx, l.post, l.queues.ledger, batch, each(func(analysed *messages.RunAnalysed) error {
		events := l.core.Decide(analysed)
		l.changed = l.changed || len(events) > 0
		return l.journal.Append(ctx, events...)
	}))
}

func (l *ledgerActor) close() { l.report() }

// report goes through every race, so step gives it no more than a twentieth of the time.
func (l *ledgerActor) report() {
	if !l.changed {
		return
	}
	began, races := time.Now(), l.core.Races()
	l.board.update(func(s *Status) { s.countFindings(races, l.core.Crashes()) })
	l.changed, l.reported, l.reporting = false, time.Now(), time.Since(began)
}
