// Package upkeep has the actors that keep a coordinator's store in order: the
// disk budget, the compactor, and the recorder of messages that were set aside.
package upkeep

import (
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

const (
	// The runs that are in flight when a campaign pauses must still fit.
	pauseBelow, resumeAbove = 128 << 20, 192 << 20
	// No VM has been seen to fill the store half as fast.
	bytesPerSecond = 10 << 20
)

type (
	// DiskFull tells the disk budget's parent why no runs are to be asked for. It is empty while there is room.
	DiskFull string
	// Stored tells it how many bytes count against the budget.
	Stored uint64
)

// BudgetConfig is what the disk budget is told as it starts.
type BudgetConfig struct {
	Store   *storage.Store
	MaxDisk uint64
}

// New returns the actor that keeps the store within its budget. A *messages.Health tells it how many VMs fill that.
func (config BudgetConfig) New() mailbox.Actor { return &budget{BudgetConfig: config} }

type budget struct {
	BudgetConfig
	vms  uint32
	full DiskFull
	due  time.Time // of the next look at the store's size
}

type tick struct{}

func (b *budget) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case mailbox.Started:
		c.Every(time.Second, tick{})
	case *messages.Health:
		b.vms = message.Vms
	case tick:
		b.watchFreeSpace(c)
		return b.keepWithin(c)
	}
	return nil
}

func (b *budget) watchFreeSpace(c *mailbox.Context) {
	free, dir := b.Store.FreeSpace()
	switch {
	case free < pauseBelow && b.full == "":
		b.full = DiskFull(fmt.Sprintf("the disk that holds %s is full", dir))
		c.Warn(fmt.Sprintf("paused: %s, with %s free; the campaign goes on once %s is",
			b.full, humanize.IBytes(free), humanize.IBytes(resumeAbove)))
	case free > resumeAbove && b.full != "":
		b.full = ""
		c.Warn("the disk has room again")
	}
	c.TellParent(b.full)
}

// keepWithin has to walk through the store's files. That gets a hundredth
// of the time, unless the budget could be used up sooner.
func (b *budget) keepWithin(c *mailbox.Context) error {
	began := time.Now()
	if began.Before(b.due) {
		return nil
	}
	stored, err := b.Store.Stored(c)
	if err != nil {
		return err
	}
	c.TellParent(Stored(stored))
	if stored > b.MaxDisk/2 {
		err = b.Store.KeepWithin(c, b.MaxDisk)
	}
	left := b.MaxDisk - min(stored, b.MaxDisk)
	safeSeconds := min(left/bytesPerSecond/uint64(max(b.vms, 1)), 10)
	b.due = began.Add(min(100*time.Since(began), time.Duration(safeSeconds)*time.Second))
	if errors.Is(err, storage.ErrOverBudget) {
		return mailbox.Fatal(err)
	}
	return err
}
