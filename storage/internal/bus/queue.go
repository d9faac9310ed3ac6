package bus

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

// ackWait is how soon the work of a killed process is given to another. A live
// one renews its claim, however long it takes.
const ackWait = 6 * time.Second

// A Queue is a durable consumer. Each message goes to one of its readers, at least once.
type Queue struct {
	stream   jetstream.Stream
	name     string
	consumer jetstream.Consumer
}

// Queue opens the named queue of a topic. It gets a run's events only from then on.
func (b *Bus) Queue(ctx context.Context, campaign, name string, topic messages.Topic) (*Queue, error) {
	stream := b.runs
	if strings.HasPrefix(string(topic), "journal.") {
		stream = b.journal
	}
	name += "-" + strings.ReplaceAll(campaign, messages.AnyCampaign, "all")
	consumer, err := stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{Durable: name, FilterSubject: topic.In(campaign), AckWait: ackWait})
	return &Queue{stream, name, consumer}, err
}

// Progress is how far a queue's readers are.
type Progress struct {
	Backlog int    // messages that are not acknowledged yet
	Done    uint64 // the place in the stream up to which all are
}

// Progress asks the server. It is safe for concurrent use.
func (q *Queue) Progress(ctx context.Context) (Progress, error) {
	// Consumer.Info would write to the handle that readers share.
	fresh, err := q.stream.Consumer(ctx, q.name)
	if err != nil {
		return Progress{}, err
	}
	info := fresh.CachedInfo()
	return Progress{int(info.NumPending) + info.NumAckPending, info.AckFloor.Stream}, nil
}

// Fetch returns up to n messages: as many as come within the wait.
func (q *Queue) Fetch(n int, wait time.Duration) (deliveries Deliveries, err error) {
	batch, err := q.consumer.Fetch(n, jetstream.FetchMaxWait(wait))
	if err != nil {
		return nil, err
	}
	for message := range batch.Messages() {
		deliveries = append(deliveries, Delivery{message})
	}
	return deliveries, batch.Error()
}

// A Delivery is one message, which comes again unless it is acknowledged.
type Delivery struct{ message jetstream.Msg }

// Decode unpacks the message.
func (d Delivery) Decode(into proto.Message) error { return proto.Unmarshal(d.message.Data(), into) }

// Campaign is the campaign that the message belongs to.
func (d Delivery) Campaign() string { return strings.Split(d.message.Subject(), ".")[1] }

// Repeated reports whether the message may have been handled before.
func (d Delivery) Repeated() bool {
	meta, err := d.message.Metadata()
	return err != nil || meta.NumDelivered > 1
}

// Deliveries are handled together.
type Deliveries []Delivery

// Handle keeps the claim on the messages while work runs. It acknowledges them
// if work succeeds, and hands them back if it fails or panics.
func (ds Deliveries) Handle(work func() error) (err error) {
	done, settle := make(chan struct{}), jetstream.Msg.Nak
	defer func() {
		close(done)
		err = errors.Join(err, ds.each(settle))
	}()
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(ackWait / 3):
				_ = ds.each(jetstream.Msg.InProgress) // at worst, the work is done twice
			}
		}
	}()
	if err = work(); err == nil {
		settle = func(m jetstream.Msg) error { return m.DoubleAck(context.Background()) }
	}
	return err
}

func (ds Deliveries) each(do func(jetstream.Msg) error) (err error) {
	for _, d := range ds {
		err = errors.Join(err, do(d.message))
	}
	return err
}
