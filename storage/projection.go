package storage

import (
	"context"
	"fmt"
	"time"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/internal/db"
)

// ProjectionBatch is how many events Project should be given at once: ClickHouse
// likes few, large inserts.
const ProjectionBatch = 256

// ProjectionQueue holds the journals' events, of all campaigns, that are not in
// ClickHouse yet. Each database has its own, so a new one gets them all.
func (s *Store) ProjectionQueue(ctx context.Context) (*Queue, error) {
	return s.Queue(ctx, messages.AnyCampaign, "projector-"+messages.ID(s.Identity()), messages.AnyJournal)
}

// Project writes events from the ProjectionQueue to ClickHouse, in any order.
func (s *Store) Project(ctx context.Context, deliveries Deliveries) error {
	rows := db.Projection{Format: s.options.Format}
	for _, delivery := range deliveries {
		var event messages.Event
		if err := delivery.Decode(&event); err != nil {
			return err
		}
		rows.Add(delivery.Campaign(), &event)
	}
	return s.DB.Project(ctx, &rows)
}

// CatchUpProjections writes what a coordinator that was killed had journalled
// and not yet projected. Beside a live one, it only lends a hand.
func (s *Store) CatchUpProjections(ctx context.Context) error {
	queue, err := s.ProjectionQueue(ctx)
	if err != nil {
		return err
	}
	goal, err := queue.Progress(ctx)
	for now := goal; err == nil && now.Backlog > 0 && now.Done < goal.Done+uint64(goal.Backlog); now, err = queue.Progress(ctx) {
		deliveries, err := queue.Fetch(min(now.Backlog, ProjectionBatch), 100*time.Millisecond)
		if err == nil {
			err = deliveries.Handle(func() error { return s.Project(ctx, deliveries) })
		}
		if err != nil {
			return err
		}
	}
	return err
}

// Rebuild makes the projections anew from the journals, and returns how many events those hold.
func (s *Store) Rebuild(ctx context.Context) (events uint64, err error) {
	var done uint64
	fill := func(project func(*db.Projection) error) error {
		if events, err = s.LastSequence(ctx); err != nil {
			return err
		}
		rows := &db.Projection{Format: s.options.Format}
		return s.Entries(ctx, done+1, events, func(entry Entry) error {
			campaign, _ := messages.SplitSubject(entry.Subject)
			rows.Add(campaign, entry.Event)
			if done = entry.Sequence; done%(16*ProjectionBatch) != 0 && done != events {
				return nil
			}
			s.options.Progress(fmt.Sprintf("rebuilding: event %d of %d", done, events))
			full := rows
			rows = &db.Projection{Format: s.options.Format}
			return project(full)
		})
	}
	if err := s.Reproject(ctx, fill); err != nil {
		return 0, err
	}
	// What a running campaign projected meanwhile went to the old tables.
	ctx = context.WithoutCancel(ctx)
	err = fill(func(rows *db.Projection) error { return s.DB.Project(ctx, rows) })
	return events, err
}
