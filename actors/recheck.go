package actors

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fsrace/fsrace/actors/internal/ledger"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// Rechecked is what came of checking a campaign's stored traces again.
type Rechecked struct {
	Traces int
	News   map[string]bool // the races that were not known, or not known to collide
}

// Recheck gives a campaign's stored traces to today's checker, and records what
// is new. It needs no VM. The campaign confirms new predictions when it next runs.
func Recheck(ctx context.Context, store *storage.Store, identity *messages.Campaign, sites *messages.SiteTable, progress func(string)) (r Rechecked, err error) {
	c := &campaign{Options: Options{Identity: identity, Store: store, Sites: sites, Warn: progress}, post: newPost(progress)}
	c.crew = &crew{findings: store.Prefix(identity.Id, messages.LedgerJournal)}
	if c.queues.ledger, err = c.ledgerQueue(ctx); err != nil {
		return r, err
	}
	var known ledger.Ledger
	runs, err := store.TracedRuns(ctx, identity.Id)
	if err = errors.Join(err, c.journal(messages.LedgerJournal, known.Apply).Restore(ctx)); err != nil {
		return r, err
	}
	r.News = map[string]bool{}
	checker := analysis.NewChecker(identity.Fs, sites)
	for i, run := range runs {
		progress(fmt.Sprintf("checking %s: trace %d of %d", identity.Id, i+1, len(runs)))
		t, err := store.ArchivedTrace(ctx, identity.Id, run.Request.RunId)
		if err != nil {
			return r, err
		}
		if len(t) == 0 || t.Validate() != nil {
			continue
		}
		r.Traces++
		// As run 0, a prediction is news only if none like it is known. It is no further witness.
		analysed := &messages.RunAnalysed{Run: run, Races: checker.Check(t, func(race *messages.Race) bool { return known.Wants(race, 0) })}
		if len(analysed.Races) == 0 {
			continue
		}
		if err := c.sendToLedger(ctx, analysed); err != nil {
			return r, err
		}
		for _, race := range analysed.Races {
			if !known.Knows(race.Id) || race.Confirmed && !known.Collided(race.Id) {
				r.News[race.Id] = true
			}
		}
		for _, event := range known.Decide(analysed) {
			known.Apply(event)
		}
	}
	return r, errors.Join(c.settleLedger(ctx), c.storeBlocks(ctx), store.CatchUpProjections(ctx))
}

// sendToLedger opens the queue each time, since any campaign that ends sweeps it away if it is empty.
func (c *campaign) sendToLedger(ctx context.Context, analysed *messages.RunAnalysed) error {
	if _, err := c.ledgerQueue(ctx); err != nil {
		return err
	}
	_, err := c.Store.Publish(ctx, c.ID(), messages.Rechecked, analysed.Run.Request.RunId, analysed)
	return err
}

// settleLedger waits for the ledger to empty its queue, and is that ledger if the campaign has no coordinator.
func (c *campaign) settleLedger(ctx context.Context) (err error) {
	var l behaviour
	for ctx.Err() == nil && !c.drained(ctx, c.queues.ledger) {
		if l != nil {
			err = errors.Join(c.lease.renew(ctx), l.step(ctx))
		} else if c.lease, err = c.takeLease(ctx); err == nil {
			defer c.lease.release()
			l, err = c.newLedger(ctx)
		} else if errors.Is(err, storage.ErrBusy) {
			sleep(ctx, 100*time.Millisecond)
			continue
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
