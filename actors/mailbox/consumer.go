package mailbox

import (
	"context"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/storage/bus"
)

// fetchWait bounds how long a consumer takes to notice that it is to stop.
const fetchWait = 250 * time.Millisecond

// A Batch is some messages of a queue. They are acknowledged once the actor
// has handled them, so a crash at any point delivers them again.
type Batch[M proto.Message] struct {
	Messages   []M
	Deliveries bus.Deliveries // one for each
	Repeated   bool           // they may have been handled before, in whole or in part
}

// A Feed says how an actor takes the messages of a queue.
type Feed struct {
	Queue *bus.Queue
	Limit int // the most at once
	// Interval is the least time from one fetch to the next. Taking messages
	// costs more than handling a few, so a busy actor lets some gather.
	Interval time.Duration
	// Defers leaves it to the actor to answer the messages that it has handled, and to hold them until then.
	Defers bool

	pause *time.Timer // until the next fetch
	pack  func(group bus.Deliveries, repeated bool) (any, error)
}

// Hurry has the feed let no more messages gather. Only its actor may call this.
func (f *Feed) Hurry() {
	f.Interval = 0
	if f.pause != nil && f.pause.Stop() {
		f.pause.Reset(0)
	}
}

// InBatches returns the feed of an actor that takes all that a campaign's runs bring.
func InBatches(queue *bus.Queue) *Feed {
	return &Feed{Queue: queue, Limit: 1024, Interval: 25 * time.Millisecond}
}

// OneByOne returns the feed of an actor that has peers. Work that it has not begun stays free for them.
func OneByOne(queue *bus.Queue) *Feed { return &Feed{Queue: queue, Limit: 1} }

// Consume has the actor get a Batch[M] whenever it has handled the last.
func Consume[M proto.Message](c *Context, feed *Feed) {
	feed.pack = func(group bus.Deliveries, repeated bool) (any, error) {
		batch := Batch[M]{Deliveries: group, Repeated: repeated}
		for _, delivery := range group {
			var zero M
			message := zero.ProtoReflect().New().Interface().(M)
			if err := delivery.Decode(message); err != nil {
				return nil, err
			}
			batch.Messages = append(batch.Messages, message)
		}
		return batch, nil
	}
	consumer := &consumer{
		ctx: c.Context, queue: feed.Queue, limit: feed.Limit, feed: feed, incarnation: c.shell.incarnation,
	}
	c.Send(c.proto.Spawn(actor.PropsFromProducer(func() actor.Actor { return consumer })), fetch{})
}

// A consumer is the child of an actor that fills its mailbox from JetStream. It fetches only
// when it is asked to, so the mailbox never holds more than one batch.
type consumer struct {
	ctx   context.Context
	queue *bus.Queue
	limit int

	// These only go back to the parent.
	feed        *Feed
	incarnation int

	outstanding bus.Deliveries
	release     func()
}

type (
	fetch   struct{}
	fetched struct {
		feed        *Feed
		consumer    Address
		incarnation int
		began       time.Time
		deliveries  bus.Deliveries
		err         error
	}
)

// Receive makes a consumer an actor.Actor.
func (k *consumer) Receive(c actor.Context) {
	switch c.Message().(type) {
	case fetch:
		k.letGo()
		k.fetch(c)
	case *actor.Stopping:
		k.outstanding.Return()
		k.letGo()
	}
}

func (k *consumer) fetch(c actor.Context) {
	if k.ctx.Err() != nil {
		return
	}
	began := time.Now()
	deliveries, err := k.queue.Take(k.limit, fetchWait)
	k.outstanding, k.release = deliveries, deliveries.Hold()
	c.Send(c.Parent(), fetched{k.feed, c.Self(), k.incarnation, began, deliveries, err})
}

func (k *consumer) letGo() {
	if k.release != nil {
		k.release()
	}
	k.outstanding, k.release = nil, nil
}
