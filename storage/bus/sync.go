package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fsrace/fsrace/storage/outage"
)

// NATS syncs every stream before it acknowledges, or none. Its one exception for a stream also keeps that
// stream's messages in memory, where a kill would lose them. So a work folder's own server syncs none, and the
// process that it runs in syncs the journals' files when asked. Any other server is set to sync everything.

// OwnServer is the name of a work folder's own server.
const OwnServer = "fsrace-work-folder"

// A request has the place of the last event that its sender has seen stored. The answer is empty, or an error.
const syncSubject = "$FSRACE.SYNC"

// Sync returns once the journals are on the disk up to a place.
func (b *Bus) Sync(ctx context.Context, sequence uint64) error {
	if name := b.conn.ConnectedServerName(); name != OwnServer && name != "" { // it has none while it is away
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, b.js.Options().DefaultTimeout)
	defer cancel()
	answer, err := b.conn.RequestWithContext(ctx, syncSubject, strconv.AppendUint(nil, sequence, 10))
	if err != nil {
		return fmt.Errorf("cannot sync the journals: %w", outage.Mark(err))
	}
	if len(answer.Data) > 0 {
		return outage.Declare(fmt.Errorf("cannot sync the journals: %s", answer.Data))
	}
	return nil
}

// ServeSyncs answers each Sync with a call of sync, one at a time, until the Bus is closed.
func (b *Bus) ServeSyncs(sync func(sequence uint64) error) error {
	_, err := b.conn.Subscribe(syncSubject, func(request *nats.Msg) {
		sequence, err := strconv.ParseUint(string(request.Data), 10, 64)
		if err == nil {
			err = sync(sequence)
		}
		var answer []byte
		if err != nil {
			answer = []byte(err.Error())
		}
		_ = request.Respond(answer) // one who gets no answer meets an outage
	})
	if err != nil {
		return err
	}
	return b.conn.Flush()
}

// RewindQueues must come before anything is published on a server that has just started. A power cut can take
// a stream's last messages and leave a queue that has seen them, which would pass over the next to get their places.
func (b *Bus) RewindQueues(ctx context.Context) error {
	for _, stream := range []jetstream.Stream{b.runs, b.journal} {
		info, err := stream.Info(ctx)
		if err != nil {
			return err
		}
		queues := stream.ListConsumers(ctx)
		for queue := range queues.Info() {
			if queue.Delivered.Stream <= info.State.LastSeq {
				continue
			}
			next := min(queue.AckFloor.Stream, info.State.LastSeq) + 1
			_, err := stream.ResetConsumerToSequence(ctx, queue.Name, next)
			// Ours can all be rewound. A user's that was made to start at some later place cannot.
			if err != nil && !errors.Is(err, jetstream.ErrConsumerInvalidReset) {
				return fmt.Errorf("cannot rewind the queue %s: %w", queue.Name, err)
			}
		}
		if err := queues.Err(); err != nil {
			return err
		}
	}
	return nil
}
