package campaign

import (
	"context"
	"errors"
	"time"

	"github.com/fsrace/fsrace/actors/cluster"
	"github.com/fsrace/fsrace/actors/lease"
	"github.com/fsrace/fsrace/actors/ledger"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/bus"
)

// SettleLedger waits for a campaign's ledger to empty its queue.
// It runs that ledger if the campaign has no coordinator.
func SettleLedger(ctx context.Context, store *storage.Store, campaign *messages.Campaign, warn func(string)) error {
	open, err := queues.Open(ctx, store.Bus, campaign.Id, queues.Ledger)
	if err != nil {
		return err
	}
	s := &settler{store: store, campaign: campaign, queues: open}
	err = mailbox.Run(ctx, warn, s)
	if s.lease != nil {
		s.lease.Release()
	}
	return err
}

type settler struct {
	store    *storage.Store
	campaign *messages.Campaign
	queues   queues.Set
	lease    *lease.Lease // nil while another has it
}

func (s *settler) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case mailbox.Started:
		c.Every(100*time.Millisecond, drainDue{})
	case drainDue:
		if s.queues.Drained(c, queues.Ledger) {
			return mailbox.ErrDone
		}
		return s.standIn(c)
	case mailbox.ChildStopped:
		return message.Err
	}
	return nil
}

func (s *settler) standIn(c *mailbox.Context) error {
	if s.lease != nil {
		return nil
	}
	held, err := lease.Take(c, s.store, s.campaign)
	if errors.Is(err, bus.ErrBusy) {
		return nil
	}
	if err != nil {
		return err
	}
	s.lease = &held
	journal := s.store.Bus.Prefix(s.campaign.Id, messages.LedgerJournal)
	c.Spawn("ledger", ledger.Config{Queue: s.queues[queues.Ledger], Journal: journal, Lease: held}.New)
	c.Spawn("heartbeat", cluster.HeartbeatConfig{Bus: s.store.Bus, Lease: held}.New)
	return nil
}
