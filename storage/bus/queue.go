package bus

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/outage"
)

const (
	// ackWait is how soon the work of a killed process is given to another. A live
	// one renews its claim, however long it takes.
	ackWait = 6 * time.Second

	// maxReaders has room for each VM of a large cluster to wait on one queue, or to be at work on it.
	maxReaders = 16384
)

// A Queue is a durable consumer. Each message goes to one of its readers, at least once.
type Queue struct {
	bus        *Bus
	stream     jetstream.Stream
	role, name string
	consumer   jetstream.Consumer
}

// Queue opens the named queue of one or more topics of one stream. It gets a run's events only from then on.
func (b *Bus) Queue(ctx context.Context, campaign, name string, topics ...messages.Topic) (*Queue, error) {
	role, _, _ := strings.Cut(name, "-")
	durable := name + "-" + strings.ReplaceAll(campaign, messages.AnyCampaign, "all")
	stream := b.runs
	if strings.HasPrefix(string(topics[0]), "journal.") {
		stream = b.journal
	}
	config := jetstream.ConsumerConfig{
		Durable: durable, AckWait: ackWait, MaxAckPending: maxReaders, MaxWaiting: maxReaders,
	}
	for _, topic := range topics {
		config.FilterSubjects = append(config.FilterSubjects, topic.In(campaign))
	}
	consumer, err := openConsumer(ctx, stream, config)
	if err != nil {
		return nil, outage.Mark(err)
	}
	return &Queue{bus: b, stream: stream, role: role, name: durable, consumer: consumer}, nil
}

// openConsumer changes one that exists only if its subjects differ. A worker may change none.
func openConsumer(
	ctx context.Context, stream jetstream.Stream, config jetstream.ConsumerConfig,
) (jetstream.Consumer, error) {
	consumer, err := stream.Consumer(ctx, config.Durable)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return stream.CreateOrUpdateConsumer(ctx, config)
	}
	if err != nil {
		return nil, err
	}
	known := consumer.CachedInfo().Config
	if slices.Equal(known.FilterSubjects, config.FilterSubjects) {
		return consumer, nil
	}
	config.MaxWaiting = known.MaxWaiting // which cannot be changed
	return stream.CreateOrUpdateConsumer(ctx, config)
}

// Progress is how far a queue's readers are.
type Progress struct {
	Backlog int    // messages that are not acknowledged yet
	Waiting int    // those of them that no reader has taken
	Done    uint64 // the place in the stream up to which all are
}

// Progress asks the server. It is safe for concurrent use.
func (q *Queue) Progress(ctx context.Context) (Progress, error) {
	// Consumer.Info would write to the handle that readers share.
	fresh, err := q.stream.Consumer(ctx, q.name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return Progress{}, nil // it held no work, and was swept
	}
	if err != nil {
		return Progress{}, outage.Mark(err)
	}
	info := fresh.CachedInfo()
	return Progress{backlog(info), int(info.NumPending), info.AckFloor.Stream}, nil
}

func backlog(info *jetstream.ConsumerInfo) int { return int(info.NumPending) + info.NumAckPending }

// Fetch returns up to n messages: as many as come within the wait.
func (q *Queue) Fetch(n int, wait time.Duration) (Deliveries, error) {
	return q.collect(q.consumer.Fetch(n, jetstream.FetchMaxWait(wait)))
}

// Take waits for one message, and returns up to n: those that are there by then.
// So a busy reader works in batches, and an idle one adds no delay.
func (q *Queue) Take(n int, wait time.Duration) (Deliveries, error) {
	first, err := q.Fetch(1, wait)
	if err != nil || len(first) == 0 || n == 1 {
		return first, err
	}
	waiting := first[0].metadata().NumPending
	if waiting == 0 {
		return first, nil
	}
	rest, err := q.collect(q.consumer.FetchNoWait(int(min(uint64(n-1), waiting))))
	return append(first, rest...), err
}

func (q *Queue) collect(batch jetstream.MessageBatch, err error) (deliveries Deliveries, _ error) {
	if err != nil {
		return nil, outage.Mark(err)
	}
	for message := range batch.Messages() {
		deliveries = append(deliveries, Delivery{q, message})
	}
	return deliveries, outage.Mark(batch.Error())
}
