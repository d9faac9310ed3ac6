// Package lease makes a process its campaign's one coordinator. The lease is an
// entry in the roster, which also tells workers and the dashboard of the campaign.
package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/bus"
)

// A Lease never changes, so each actor can have a copy.
type Lease struct {
	bus      *bus.Bus
	campaign *messages.Campaign
	process  *messages.Process
	folder   string
	unlock   func()
}

// Take fails with bus.ErrBusy if the campaign has a coordinator, or had one a moment ago.
func Take(ctx context.Context, store *storage.Store, campaign *messages.Campaign) (Lease, error) {
	return take(store, campaign, func(l Lease) error { return l.Renew(ctx, l.Entry()) })
}

// Await is Take, but waits for the lease of a coordinator on another host to run out, as it does if that one is dead.
func Await(ctx context.Context, store *storage.Store, campaign *messages.Campaign, warn func(string)) (Lease, error) {
	return take(store, campaign, func(l Lease) error {
		renew := func() error { return mailbox.Retry(ctx, warn, func() error { return l.Renew(ctx, l.Entry()) }) }
		err := renew()
		if errors.Is(err, bus.ErrBusy) {
			warn(fmt.Sprintf("another coordinator has the campaign's lease, which runs out within %v if it is dead",
				bus.EntryLife))
		}
		deadline := time.Now().Add(bus.EntryLife + 2*time.Second)
		for errors.Is(err, bus.ErrBusy) && time.Now().Before(deadline) {
			time.Sleep(100 * time.Millisecond)
			err = renew()
		}
		if err != nil {
			return errors.Join(ctx.Err(), err)
		}
		return nil
	})
}

func take(store *storage.Store, campaign *messages.Campaign, claim func(Lease) error) (_ Lease, err error) {
	l := Lease{bus: store.Bus, campaign: campaign, process: NewProcess()}
	l.unlock, err = store.Coordinate(campaign.Id)
	if err != nil {
		return Lease{}, err
	}
	l.folder, err = store.FolderName(campaign.Id)
	if err == nil {
		err = claim(l)
	}
	if err != nil {
		l.unlock()
		return Lease{}, err
	}
	return l, nil
}

// Entry returns a new one that says only who holds the lease.
func (l Lease) Entry() *messages.Coordinator {
	return &messages.Coordinator{
		Campaign: l.campaign, Process: l.process, WorkFolder: l.folder, Health: &messages.Health{},
	}
}

// Renew writes an Entry. No restart cures its failing for another holder.
func (l Lease) Renew(ctx context.Context, entry *messages.Coordinator) error {
	err := l.bus.Claim(ctx, entry)
	if errors.Is(err, bus.ErrBusy) {
		return mailbox.Fatal(err)
	}
	return err
}

// Release only saves the next coordinator a wait, so it may fail.
func (l Lease) Release() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = l.bus.Resign(ctx, l.Entry())
	l.unlock()
}

// TakeOver makes the lease's holder a journal's one writer. A coordinator that has lost
// the lease and not yet noticed expects an earlier last event, and so cannot append.
func (l Lease) TakeOver(ctx context.Context, journal *bus.Journal) error {
	if err := journal.Restore(ctx); err != nil {
		return err
	}
	holder, err := l.bus.Holder(ctx, l.campaign.Id)
	if err == nil && holder.GetProcess().GetId() != l.process.Id {
		err = l.Renew(ctx, l.Entry())
	}
	if err != nil {
		return err
	}
	return journal.Append(ctx, &messages.Event{Change: &messages.Event_TakenOver{TakenOver: l.process}})
}
