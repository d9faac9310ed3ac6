// Package bus carries a campaign's events, traces and journals on NATS JetStream.
package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

// A Bus is a connection to NATS. It is safe for concurrent use.
type Bus struct {
	conn                  *nats.Conn
	js                    jetstream.JetStream
	runs, traces, journal jetstream.Stream
}

// Connect connects to NATS and makes the streams that it lacks.
func Connect(ctx context.Context, url, token string) (_ *Bus, err error) {
	b := &Bus{}
	// A helper that comes back does so on another port, so there is no reconnecting.
	if b.conn, err = nats.Connect(url, nats.Token(token), nats.Name("fsrace"), nats.NoReconnect(), nats.Timeout(30*time.Second)); err != nil {
		return nil, fmt.Errorf("cannot reach NATS: %w", err)
	}
	if b.js, err = jetstream.New(b.conn, jetstream.WithDefaultTimeout(time.Minute)); err == nil {
		err = b.createStreams(ctx)
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("cannot set up JetStream: %w", err)
	}
	return b, nil
}

func (b *Bus) createStreams(ctx context.Context) error {
	create := func(name string, topic messages.Topic, config jetstream.StreamConfig) (jetstream.Stream, error) {
		config.Name, config.Subjects, config.AllowDirect = name, []string{topic.In(messages.AnyCampaign)}, true
		return b.js.CreateOrUpdateStream(ctx, config)
	}
	var errs [3]error
	// A run's event goes when all its consumers have acknowledged it.
	b.runs, errs[0] = create("FSRACE_RUNS", messages.AnyRun, jetstream.StreamConfig{Retention: jetstream.InterestPolicy, Duplicates: 10 * time.Minute})
	b.traces, errs[1] = create("FSRACE_TRACES", messages.AnyTrace, jetstream.StreamConfig{})
	b.journal, errs[2] = create("FSRACE_JOURNALS", messages.AnyJournal, jetstream.StreamConfig{DenyDelete: true, DenyPurge: true})
	return errors.Join(errs[:]...)
}

// Close disconnects.
func (b *Bus) Close() { b.conn.Close() }

// Lost reports whether the connection is gone for good.
func (b *Bus) Lost() bool { return b.conn.IsClosed() }

// Publish stores one event of a run, and reports whether it was the first of its
// topic for that run. Later ones are dropped: the first attempt wins.
func (b *Bus) Publish(ctx context.Context, campaign string, topic messages.Topic, run uint64, event proto.Message) (first bool, err error) {
	data, err := proto.Marshal(event)
	if err != nil {
		return false, err
	}
	subject := topic.In(campaign)
	ack, err := b.js.Publish(ctx, subject, data, jetstream.WithMsgID(fmt.Sprint(subject, ".", run)))
	if err != nil {
		return false, fmt.Errorf("cannot publish to %s: %w", subject, err)
	}
	return !ack.Duplicate, nil
}
