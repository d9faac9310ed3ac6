package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

// A Delivery is one message, which comes again unless it is acknowledged.
type Delivery struct {
	queue   *Queue
	message jetstream.Msg
}

// Decode unpacks the message.
func (d Delivery) Decode(into proto.Message) error { return proto.Unmarshal(d.message.Data(), into) }

// Campaign is the campaign that the message belongs to.
func (d Delivery) Campaign() string {
	campaign, _ := messages.SplitSubject(d.message.Subject())
	return campaign
}

func (d Delivery) metadata() *jetstream.MsgMetadata {
	meta, _ := d.message.Metadata() // which every message of a consumer has
	return cmp.Or(meta, &jetstream.MsgMetadata{})
}

// ID is the same for every delivery of one message by one queue.
func (d Delivery) ID() string { return fmt.Sprint(d.queue.name, ".", d.metadata().Sequence.Stream) }

// Count says how often the message has been delivered, this time included.
func (d Delivery) Count() int { return int(d.metadata().NumDelivered) }

// Repeated reports whether the message may have been handled before.
func (d Delivery) Repeated() bool { return d.Count() != 1 }

// Deliveries are handled together.
type Deliveries []Delivery

// Hold keeps the claim on the messages until release is called, or until each is answered.
func (ds Deliveries) Hold() (release func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(ackWait / 3):
				ds.each(jetstream.Msg.InProgress)
			}
		}
	}()
	return func() { close(done) }
}

// ErrDeferred is what the work of Handle returns if it will answer the messages itself, later.
var ErrDeferred = errors.New("the answer is deferred")

// Handle keeps the claim on the messages while work runs. It acknowledges them
// if work succeeds, and hands them back if it fails or panics. If the server
// hears of neither, they come again, which any reader has to bear anyway.
func (ds Deliveries) Handle(work func() error) error {
	release := ds.Hold()
	settle := jetstream.Msg.Nak
	defer func() {
		release()
		ds.each(settle)
	}()
	err := work()
	switch {
	case errors.Is(err, ErrDeferred):
		settle, err = jetstream.Msg.InProgress, nil
	case err == nil:
		settle = ds.acknowledge
	}
	return err
}

// Return hands back the messages that are not answered yet, so that they come again at once.
func (ds Deliveries) Return() { ds.each(jetstream.Msg.Nak) }

// acknowledge waits for the server's answer only to the last, which it takes after the others.
func (ds Deliveries) acknowledge(message jetstream.Msg) error {
	if message != ds[len(ds)-1].message {
		return message.Ack()
	}
	ctx, cancel := context.WithTimeout(context.Background(), ackWait)
	defer cancel()
	return message.DoubleAck(ctx)
}

func (ds Deliveries) each(tell func(jetstream.Msg) error) {
	for _, d := range ds {
		_ = tell(d.message)
	}
}
