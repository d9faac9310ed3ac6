package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/outage"
)

// RetireCheckers upgrades a store of format 1, in which finished runs wait in a queue to be checked. It asks for
// those runs again and deletes that queue, which would else keep all later ones. The executors' queue must be open.
func (b *Bus) RetireCheckers(ctx context.Context, campaign string) error {
	name := "checker-" + campaign
	queue, err := b.runs.Consumer(ctx, name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil
	}
	if err != nil {
		return outage.Mark(err)
	}
	finished := jetstream.WithGetMsgSubject(messages.Finished.In(campaign))
	for next := queue.CachedInfo().AckFloor.Stream + 1; ; {
		run, err := b.runs.GetMsg(ctx, next, finished)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return outage.Mark(b.runs.DeleteConsumer(ctx, name))
		}
		if err != nil {
			return outage.Mark(err)
		}
		if err := b.redo(ctx, campaign, run.Data); err != nil && !errors.Is(err, ErrNoRetry) {
			return err
		}
		next = run.Sequence + 1
	}
}

// redo asks again for the run of a RunFinished that was never checked.
func (b *Bus) redo(ctx context.Context, campaign string, data []byte) error {
	finished := &messages.RunFinished{}
	if err := proto.Unmarshal(data, finished); err != nil || finished.Request == nil {
		return fmt.Errorf("%w, since it names no run", ErrNoRetry)
	}
	request, err := proto.Marshal(finished.Request)
	if err != nil {
		return err
	}
	return b.republish(ctx, messages.Requested.In(campaign), finished.Request.RunId, request)
}
