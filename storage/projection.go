package storage

import (
	"context"
	"time"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/internal/db"
)

// ProjectionBatch is how many events Project should be given at once: ClickHouse
// likes few, large inserts.
const ProjectionBatch = 256

// ProjectionQueue holds the journals' events, of all campaigns, that are not in
// ClickHouse yet.
func (s *Store) ProjectionQueue(ctx context.Context) (*Queue, error) {
	return s.Queue(ctx, messages.AnyCampaign, "projector", messages.AnyJournal)
}

// Project writes events from the ProjectionQueue to ClickHouse, in any order.
func (s *Store) Project(ctx context.Context, deliveries Deliveries) error {
	var rows db.Projection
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
