// Package bus carries a campaign's events, traces and journals on NATS JetStream.
package bus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/internal/access"
	"github.com/fsrace/fsrace/storage/internal/outage"
)

// MaxPayload has room for a campaign's first run, which reports all its coverage and races at once.
const MaxPayload = 8 << 20

const runStream = "FSRACE_RUNS"

// A Bus is a connection to NATS. It is safe for concurrent use.
type Bus struct {
	conn                  *nats.Conn
	js                    jetstream.JetStream
	runs, traces, journal jetstream.Stream
	roster                jetstream.Stream
	parts, snapshots      jetstream.ObjectStore
	readOnly              error // if set, why nothing may be appended
}

// Connect connects to NATS and makes the streams that it lacks. A request that
// gets no answer within patience has met an outage.
func Connect(ctx context.Context, endpoint access.Endpoint, patience time.Duration) (_ *Bus, err error) {
	b := &Bus{}
	if b.conn, err = nats.Connect(endpoint.String(), dialOptions(endpoint, patience)...); err != nil {
		return nil, refusal(endpoint, err)
	}
	if limit := b.conn.MaxPayload(); limit < MaxPayload {
		err = fmt.Errorf("%w: it takes messages of up to %s, so set max_payload: 8MB in its configuration", access.ErrBad, humanize.IBytes(uint64(limit)))
	} else if b.js, err = jetstream.New(b.conn, jetstream.WithDefaultTimeout(patience), jetstream.WithPublishAsyncTimeout(patience)); err == nil {
		err = b.openStreams(ctx)
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("cannot set up JetStream at %v: %w", endpoint, outage.Mark(err))
	}
	return b, nil
}

func dialOptions(endpoint access.Endpoint, patience time.Duration) []nats.Option {
	options := []nats.Option{
		nats.Name("fsrace"), nats.Timeout(patience), nats.FlusherTimeout(patience), nats.PingInterval(patience / 2),
		// Nothing is kept to be sent later, when its sender has long since tried again.
		nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // each request reports its own failure
		nats.IgnoreAuthErrorAbort(),                                       // a server that is starting may time a login out
	}
	if endpoint.URLs[0].Scheme == "tls" {
		options = append(options, nats.Secure(endpoint.TLS))
	}
	switch {
	case endpoint.NKeyFile != "":
		return append(options, nats.UserCredentials(endpoint.NKeyFile))
	case endpoint.User != "":
		return append(options, nats.UserInfo(endpoint.User, endpoint.Secret))
	default:
		return append(options, nats.Token(endpoint.Secret))
	}
}

func refusal(endpoint access.Endpoint, err error) error {
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return fmt.Errorf("%w: NATS at %v refuses us: give --nats-credentials a file with its token, or with USER:PASSWORD", access.ErrBad, endpoint)
	case errors.Is(err, nats.ErrSecureConnWanted), access.IsUntrusted(err):
		return fmt.Errorf("%w: no TLS with NATS at %v (%w): use a tls:// URL only if it has TLS, and then give --tls-ca the certificate that signed the server's", access.ErrBad, endpoint, err)
	default:
		return fmt.Errorf("cannot reach NATS at %v (%w): check the address, and that its server runs",
			endpoint, outage.Declare(err))
	}
}

// openStreams leaves alone those that exist, so what an operator has tuned stays.
func (b *Bus) openStreams(ctx context.Context) (err error) {
	stream := func(name string, topic messages.Topic, config jetstream.StreamConfig) jetstream.Stream {
		config.Name, config.Subjects = name, []string{topic.In(messages.AnyCampaign)}
		return open(ctx, &err, b.js.Stream, name, func(replicas int) (jetstream.Stream, error) {
			// Any replica answers a direct read, and one that lags would say that a message is gone.
			config.Replicas, config.AllowDirect = replicas, replicas == 1
			return b.js.CreateStream(ctx, config)
		})
	}
	objects := func(name string) jetstream.ObjectStore {
		return open(ctx, &err, b.js.ObjectStore, name, func(replicas int) (jetstream.ObjectStore, error) {
			return b.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: name, Replicas: replicas})
		})
	}
	// A run's event goes when all its consumers have acknowledged it.
	b.runs = stream(runStream, messages.AnyRun,
		jetstream.StreamConfig{Retention: jetstream.InterestPolicy, Duplicates: 10 * time.Minute})
	b.traces = stream("FSRACE_TRACES", messages.AnyTrace, jetstream.StreamConfig{})
	b.journal = stream("FSRACE_JOURNALS", messages.AnyJournal, jetstream.StreamConfig{DenyDelete: true, DenyPurge: true})
	b.roster = stream("FSRACE_ROSTER", anyEntry, jetstream.StreamConfig{MaxMsgsPerSubject: 1, MaxAge: EntryLife})
	b.parts, b.snapshots = objects("FSRACE_PARTS"), objects("FSRACE_SNAPSHOTS")
	return err
}

// notClustered is how a server that stands alone refuses replicas. A cluster's name is no sign: a leaf node has one.
const notClustered jetstream.ErrorCode = 10074

// open finds a stream or a bucket, or creates it, with three replicas in a cluster. After an error it does nothing.
func open[T any](
	ctx context.Context, err *error, find func(context.Context, string) (T, error), name string,
	create func(replicas int) (T, error),
) (handle T) {
	if *err != nil {
		return handle
	}
	handle, *err = find(ctx, name)
	if !errors.Is(*err, jetstream.ErrStreamNotFound) && !errors.Is(*err, jetstream.ErrBucketNotFound) {
		return handle
	}
	handle, *err = create(3)
	if refusal, ok := errors.AsType[*jetstream.APIError](*err); ok && refusal.ErrorCode == notClustered {
		handle, *err = create(1)
	}
	return handle
}

// Close disconnects.
func (b *Bus) Close() { b.conn.Close() }

// Lost reports whether the connection is gone for good.
func (b *Bus) Lost() bool { return b.conn.IsClosed() }

// StreamBytes returns the size of all that the streams hold, counting one replica.
func (b *Bus) StreamBytes(ctx context.Context) (bytes uint64, err error) {
	streams := b.js.ListStreams(ctx)
	for info := range streams.Info() {
		if strings.Contains(info.Config.Name, "FSRACE_") {
			bytes += info.State.Bytes
		}
	}
	return bytes, outage.Mark(streams.Err())
}

// subjects lists those of a stream that match a filter and hold a message.
func subjects(ctx context.Context, stream jetstream.Stream, filter string) ([]string, error) {
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, outage.Mark(err)
	}
	return slices.Sorted(maps.Keys(info.State.Subjects)), nil
}
