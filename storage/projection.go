package storage

import (
	"context"
	"time"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
)

// ProjectionBatch is how many events Project should be given at once: ClickHouse
// likes few, large inserts.
const ProjectionBatch = 256

// ProjectionQueue holds the journals' events, of all campaigns, that are not in
// ClickHouse yet. Each database has its own, so a new one gets them all.
func (s *Store) ProjectionQueue(ctx context.Context) (*bus.Queue, error) {
	return s.Bus.Queue(ctx, messages.AnyCampaign, "projector-"+messages.ID(s.DB.Identity()), messages.AnyJournal)
}

// Project writes events from the ProjectionQueue to ClickHouse, in any order.
func (s *Store) Project(ctx context.Context, deliveries bus.Deliveries) error {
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
	start, err := queue.Progress(ctx)
	if err != nil {
		return err
	}
	goal := start.Done + uint64(start.Backlog)
	now := start
	for now.Backlog > 0 && now.Done < goal {
		deliveries, err := queue.Fetch(min(now.Backlog, ProjectionBatch), 100*time.Millisecond)
		if err != nil {
			return err
		}
		if err := deliveries.Handle(func() error { return s.Project(ctx, deliveries) }); err != nil {
			return err
		}
		now, err = queue.Progress(ctx)
		if err != nil {
			return err
		}
	}
	return nil
}
