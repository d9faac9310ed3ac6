package storage

import (
	"context"
	"fmt"
	"slices"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
)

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
	if err := s.DB.CheckParts(ctx, func(table string) { s.options.Progress("checking: " + table) }); err != nil {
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
		last, err := s.Bus.LastSequence(ctx)
		if err != nil {
			return err
		}
		rows := &db.Projection{Format: s.options.Format}
		err = s.Bus.Entries(ctx, done+1, last, func(entry bus.Entry) error {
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
	if err := s.DB.Reproject(ctx, d.journals.Missing == 0, fill); err != nil {
		return 0, err
	}
	// What a running campaign projected meanwhile went to the old tables.
	ctx = context.WithoutCancel(ctx)
	if err := fill(func(rows *db.Projection) error { return s.DB.Project(ctx, rows) }); err != nil {
		return 0, err
	}
	// The broken parts go last, so that a rebuild that is interrupted leaves the damage in sight.
	// Those of a table that was replaced have gone with it.
	parts, err := s.DB.LostParts(ctx)
	if err != nil {
		return 0, err
	}
	parts = slices.DeleteFunc(parts, func(p db.Part) bool { return !slices.Contains(d.parts, p) })
	return events, db.DropParts(ctx, parts)
}
