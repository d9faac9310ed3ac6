package actors

import (
	"cmp"
	"context"
	"time"

	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/storage"
)

// A projector copies the journals' events to ClickHouse.
type projector struct{ *campaign }

func (c *campaign) newProjector(ctx context.Context) (behaviour, error) {
	return projector{c}, c.storeBlocks(ctx)
}

func (p projector) step(ctx context.Context) error {
	deliveries, err := p.queues.projector.Fetch(4*storage.ProjectionBatch, time.Second)
	return cmp.Or(p.deliver(ctx, deliveries, func(group storage.Deliveries) error {
		return p.Store.Project(context.WithoutCancel(ctx), group)
	}), err)
}

func (c *campaign) storeBlocks(ctx context.Context) error {
	return c.Store.PutBlocks(ctx, c.Identity.Kernel, c.Sites, coverage.BlockSites)
}
