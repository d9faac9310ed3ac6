package storage

import (
	"context"
	"fmt"
	"slices"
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

// Rebuilt says what Rebuild did.
type Rebuilt struct {
	Events    uint64   // that the journals hold
	Accepted  []string // each kind of thing that was lost
	Unstarted []string // the campaigns that have lost their first event
}

// Rebuild checks every part of every table, and makes the projections anew from the journals. It takes away no
// row that they may have lost. If something is lost for good, it fails with ErrDamaged unless told to accept that.
func (s *Store) Rebuild(ctx context.Context, acceptLoss bool) (r Rebuilt, err error) {
	if s.ReadOnly() {
		return r, s.readOnlyError()
	}
	if err := s.CheckParts(ctx, func(table string) { s.options.Progress("checking: " + table) }); err != nil {
		return r, err
	}
	d, err := s.findDamage(ctx)
	if err != nil {
		return r, err
	}
	if !d.restorable() {
		if !acceptLoss {
			return r, d.refusal()
		}
		if err := s.accept(ctx, d); err != nil {
			return r, err
		}
		r.Accepted = d.lines()
	}
	r.Events, err = s.reproject(ctx, d)
	if err != nil {
		return r, err
	}
	r.Unstarted, err = s.unstarted(ctx)
	return r, err
}

// reproject returns how many events the journals hold.
func (s *Store) reproject(ctx context.Context, d damage) (events uint64, err error) {
	var done uint64
	fill := func(project func(*db.Projection) error) error {
		last, err := s.LastSequence(ctx)
		if err != nil {
			return err
		}
		rows := &db.Projection{Format: s.options.Format}
		err = s.Entries(ctx, done+1, last, func(entry Entry) error {
			campaign, _ := messages.SplitSubject(entry.Subject)
			rows.Add(campaign, entry.Event)
			events++
			if events%(16*ProjectionBatch) != 0 {
				return nil
			}
			s.options.Progress(fmt.Sprintf("rebuilding: event %d of %d", entry.Sequence, last))
			full := rows
			rows = &db.Projection{Format: s.options.Format}
			return project(full)
		})
		if err != nil {
			return err
		}
		done = last
		return project(rows)
	}
	if err := s.Reproject(ctx, d.journals.Missing == 0, fill); err != nil {
		return 0, err
	}
	// What a running campaign projected meanwhile went to the old tables.
	ctx = context.WithoutCancel(ctx)
	if err := fill(func(rows *db.Projection) error { return s.DB.Project(ctx, rows) }); err != nil {
		return 0, err
	}
	// The broken parts go last, so that a rebuild that is interrupted leaves the damage in sight.
	// Those of a table that was replaced have gone with it.
	parts, err := s.LostParts(ctx)
	if err != nil {
		return 0, err
	}
	return events, s.DropParts(ctx, slices.DeleteFunc(parts, func(p db.Part) bool { return !slices.Contains(d.parts, p) }))
}
