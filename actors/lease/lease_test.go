package lease_test

import (
	"context"
	"errors"
	"testing"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/lease"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
)

func TestMain(m *testing.M) { actortest.Main(m) }

func TestACampaignHasOneLeaseAtATime(t *testing.T) {
	ctx, store, campaign := t.Context(), actortest.Store(), actortest.NewCampaign()
	first := actortest.Must(lease.Take(ctx, store, campaign))
	if _, err := lease.Take(ctx, store, campaign); !errors.Is(err, bus.ErrBusy) {
		t.Errorf("a second is refused with %v", err)
	}
	first.Release()
	second := actortest.Must(lease.Take(ctx, store, campaign))
	defer second.Release()
	holder := actortest.Must(store.Bus.Holder(ctx, campaign.Id))
	if holder.Process.Id != second.Entry().Process.Id {
		t.Errorf("the holder is %v", holder)
	}
}

func elsewhere(t *testing.T, campaign *messages.Campaign) *messages.Coordinator {
	entry := &messages.Coordinator{Campaign: campaign, Process: lease.NewProcess(), WorkFolder: "another"}
	actortest.Check(t, actortest.Store().Bus.Claim(t.Context(), entry))
	return entry
}

func TestAnotherHostsLeaseIsWaitedFor(t *testing.T) {
	ctx, store, campaign := t.Context(), actortest.Store(), actortest.NewCampaign()
	other := elsewhere(t, campaign)
	warnings := 0
	held, err := lease.Await(ctx, store, campaign, func(string) {
		warnings++
		actortest.Check(t, store.Bus.Resign(ctx, other))
	})
	actortest.Check(t, err)
	held.Release()
	if warnings != 1 {
		t.Errorf("%d warnings", warnings)
	}
}

func TestAnInterruptEndsTheWait(t *testing.T) {
	campaign := actortest.NewCampaign()
	elsewhere(t, campaign)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := lease.Await(ctx, actortest.Store(), campaign, func(string) { cancel() })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheHolderWritesAJournal(t *testing.T) {
	ctx, store, campaign := t.Context(), actortest.Store(), actortest.NewCampaign()
	journal := func() *bus.Journal {
		return store.Bus.Journal(campaign.Id, messages.LedgerJournal, func(*messages.Event) {})
	}
	held := actortest.Must(lease.Take(ctx, store, campaign))
	defer held.Release()
	earlier := journal()
	actortest.Check(t, held.TakeOver(ctx, earlier))
	actortest.Check(t, held.TakeOver(ctx, journal()))
	if err := earlier.Append(ctx, actortest.Leak("l").Event()); !errors.Is(err, bus.ErrOvertaken) {
		t.Errorf("the earlier writer gets %v", err)
	}
	actortest.Check(t, store.Bus.Resign(ctx, held.Entry()))
	elsewhere(t, campaign)
	if err := held.TakeOver(ctx, journal()); !errors.Is(err, bus.ErrBusy) || !mailbox.IsFatal(err) {
		t.Errorf("one who has lost the lease gets %v", err)
	}
}
