// Package projector is the actor that copies the journals' events to ClickHouse.
package projector

import (
	"context"
	"errors"
	"time"

	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/bus"
)

const (
	// Storing a kernel's basic blocks takes a second, and the first race is not to wait for it.
	blocksAfter = 5 * time.Second
	// Each table that the events go to costs an insert and a share of a merge, however few they are.
	interval = 4 * time.Second
)

// Config is what a projector is told as it starts.
type Config struct {
	Kernel string // the id of the build
	Sites  *messages.SiteTable
	Store  *storage.Store
	Queue  *bus.Queue
}

// New returns a projector.
func (config Config) New() mailbox.Actor { return projector{config} }

// CatchUp does at once all that a projector has left to do.
func (config Config) CatchUp(ctx context.Context) error {
	return errors.Join(config.storeBlocks(ctx), config.Store.CatchUpProjections(ctx))
}

func (config Config) storeBlocks(ctx context.Context) error {
	return config.Store.DB.PutBlocks(ctx, config.Kernel, config.Sites, coverage.BlockSites)
}

type projector struct{ Config }

type blocksDue struct{}

// Receive finishes an insert that it has begun, even if it is to stop.
func (p projector) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case mailbox.Started:
		c.After(blocksAfter, blocksDue{})
		feed := &mailbox.Feed{Queue: p.Queue, Limit: 4 * storage.ProjectionBatch, Interval: interval}
		mailbox.Consume[*messages.Event](c, feed)
	case blocksDue:
		return p.storeBlocks(context.WithoutCancel(c))
	case mailbox.Batch[*messages.Event]:
		return p.Store.Project(context.WithoutCancel(c), message.Deliveries)
	}
	return nil
}
