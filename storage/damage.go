package storage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/prose"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
)

// ErrDamaged says that a store lacks something that it had acknowledged.
var ErrDamaged = errors.New("the store is damaged")

// damage is what a store has lost, and nobody has accepted yet.
type damage struct {
	journals bus.Loss
	parts    []db.Part
}

func (s *Store) findDamage(ctx context.Context) (d damage, err error) {
	var mark bus.Mark
	if s.ownsNATS() {
		mark = s.lease.Mark()
	}
	d.journals, err = s.Bus.Loss(ctx, mark)
	if err != nil {
		return d, err
	}
	d.parts, err = s.DB.LostParts(ctx)
	return d, err
}

func (s *Store) ownsNATS() bool { return s.options.NATS.URL == "" }

// refuseDamage keeps a command from giving less than was stored as if it were all.
func (s *Store) refuseDamage(ctx context.Context) error {
	d, err := s.findDamage(ctx)
	if err != nil || d.journals.Events == 0 && len(d.parts) == 0 {
		return err
	}
	return d.refusal()
}

// restorable reports whether the journals hold all that is lost.
func (d damage) restorable() bool {
	forGood := func(p db.Part) bool { return !p.Restorable() || d.journals.Missing > 0 }
	return d.journals.Events == 0 && !slices.ContainsFunc(d.parts, forGood)
}

func (d damage) refusal() error {
	step := "`fsrace rebuild` restores all of that from the journals"
	if !d.restorable() {
		step = "put back a copy of the store if you have one; if not, " +
			"`fsrace rebuild --accept-loss` restores what it can, and lets you go on with what is left"
	}
	return fmt.Errorf("%w:\n  %s\n%s", ErrDamaged, strings.Join(d.lines(), "\n  "), step)
}

func (d damage) lines() (lines []string) {
	if lost := d.journals; lost.Events > 0 {
		line := "the journals have lost " + prose.Plural(lost.Events, "event")
		if lost.Verdicts > 0 {
			line += ", with " + prose.Plural(lost.Verdicts, "verdict")
		}
		lines = append(lines, line)
	}
	byTable := map[string][]db.Part{}
	for _, part := range d.parts {
		byTable[part.Table] = append(byTable[part.Table], part)
	}
	for _, table := range slices.Sorted(maps.Keys(byTable)) {
		parts := byTable[table]
		lines = append(lines, fmt.Sprintf("the table %s, which holds %s, has lost %s, such as %s",
			table, parts[0].Holds(), prose.Plural(len(parts), "part"), parts[0].Place()))
	}
	return lines
}

// accept journals a loss, after which the store opens again.
func (s *Store) accept(ctx context.Context, d damage) error {
	what := strings.Join(d.lines(), "; ")
	if d.journals.Events > 0 {
		if err := s.Bus.RescueSnapshots(ctx, what); err != nil {
			return err
		}
		if err := s.spendLostRuns(ctx, d.journals.Events); err != nil {
			return err
		}
	}
	if s.ownsNATS() {
		if err := s.lease.ForgetMark(); err != nil {
			return err
		}
	}
	return s.Bus.AcceptLoss(ctx, what)
}

// spendLostRuns reserves every run id that lost events may have. Each may have been a scheduler's usual
// reservation. A large cluster's is more, but of those ids it had used no more than its queues hold.
func (s *Store) spendLostRuns(ctx context.Context, lostEvents uint64) error {
	const reservation, queued = 256, 1 << 15
	spent, err := s.DB.SpentRuns(ctx)
	if err != nil {
		return err
	}
	campaigns, err := s.Bus.JournalledCampaigns(ctx)
	if err != nil {
		return err
	}
	campaigns = slices.AppendSeq(campaigns, maps.Keys(spent))
	slices.Sort(campaigns)
	for _, campaign := range slices.Compact(campaigns) {
		limit := spent[campaign]
		journal := s.Bus.Journal(campaign, messages.SchedulerJournal, func(event *messages.Event) {
			limit = max(limit, event.GetRunsReserved().GetLimit())
		})
		if err := journal.Restore(ctx); err != nil {
			return err
		}
		reserved := &messages.RunsReserved{Limit: limit + lostEvents*reservation + queued}
		err := journal.Append(ctx, &messages.Event{Change: &messages.Event_RunsReserved{RunsReserved: reserved}})
		if err != nil {
			return err
		}
	}
	return nil
}

// unstarted returns the campaigns that have lost their first event, without which nothing of them is listed.
func (s *Store) unstarted(ctx context.Context) ([]string, error) {
	ids, err := s.Bus.JournalledCampaigns(ctx)
	if err != nil {
		return nil, err
	}
	started, err := s.Bus.Campaigns(ctx)
	for _, campaign := range started {
		ids = slices.DeleteFunc(ids, func(id string) bool { return id == campaign.Id })
	}
	return ids, err
}
