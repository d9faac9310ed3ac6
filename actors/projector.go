package actors

import (
	"cmp"
	"context"
	"time"

	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/storage"
)

// A projector copies the journals' events to ClickHouse.
type projector struct {
	*campaign
	blocksDue time.Time // zero once they are stored
}

// Storing a kernel's basic blocks takes a second, and the first race is not to wait for it.
const blocksAfter = 5 * time.Second

func (c *campaign) newProjector(context.Context) (behaviour, error) {
	return &projector{c, time.Now().Add(blocksAfter)}, nil
}

func (p *projector) step(ctx context.Context) error {
	if !p.blocksDue.IsZero() && time.Now().After(p.blocksDue) {
		if err := p.storeBlocks(context.WithoutCancel(ctx)); err != nil {
			return err
		}
		p.blocksDue = time.Time{}
	}
	deliveries, err := p.queues.projector.Fetch(4*storage.ProjectionBatch, time.Second)
	return cmp.Or(p.deliver(ctx, deliveries, func(group storage.Deliveries) error {
		return p.Store.Project(context.WithoutCancel(ctx), group)
	}), err)
}

func (c *campaign) storeBlocks(ctx context.Context) error {
	return c.Store.PutBlocks(ctx, c.Identity.Kernel, c.Sites, coverage.BlockSites)
}
