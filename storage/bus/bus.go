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
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/outage"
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
// gets no answer within the timeout has met an outage.
func Connect(ctx context.Context, endpoint access.Endpoint, timeout time.Duration) (*Bus, error) {
	conn, err := nats.Connect(endpoint.String(), dialOptions(endpoint, timeout)...)
	if err != nil {
		return nil, refusal(endpoint, err)
	}
	b := &Bus{conn: conn}
	if err := b.setUp(ctx, timeout); err != nil {
		b.Close()
		return nil, fmt.Errorf("cannot set up JetStream at %v: %w", endpoint, outage.Mark(err))
	}
	return b, nil
}

func (b *Bus) setUp(ctx context.Context, timeout time.Duration) (err error) {
	if limit := b.conn.MaxPayload(); limit < MaxPayload {
		return fmt.Errorf("%w: it takes messages of up to %s, so set max_payload: 8MB in its configuration",
			access.ErrBad, humanize.IBytes(uint64(limit)))
	}
	b.js, err = jetstream.New(b.conn, jetstream.WithDefaultTimeout(timeout), jetstream.WithPublishAsyncTimeout(timeout))
	if err != nil {
		return err
	}
	if err := b.openStreams(ctx); err != nil {
		return err
	}
	b.parts, err = b.openBucket(ctx, "FSRACE_PARTS")
	if err != nil {
		return err
	}
	b.snapshots, err = b.openBucket(ctx, "FSRACE_SNAPSHOTS")
	return err
}

func dialOptions(endpoint access.Endpoint, timeout time.Duration) []nats.Option {
	options := []nats.Option{
		nats.Name("fsrace"), nats.Timeout(timeout), nats.FlusherTimeout(timeout), nats.PingInterval(timeout / 2),
		// Nothing is kept to be sent later, when its sender has long since tried again.
		nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.ReconnectBufSize(-1),
		// Each request reports its own failure.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
		// A server that is starting may time a login out.
		nats.IgnoreAuthErrorAbort(),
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
		return fmt.Errorf("%w: NATS at %v refuses us: give --nats-credentials a file with its token, "+
			"or with USER:PASSWORD", access.ErrBad, endpoint)
	case errors.Is(err, nats.ErrSecureConnWanted), access.IsUntrusted(err):
		return fmt.Errorf("%w: no TLS with NATS at %v (%w): use a tls:// URL only if it has TLS, "+
			"and then give --tls-ca the certificate that signed the server's", access.ErrBad, endpoint, err)
	default:
		return fmt.Errorf("cannot reach NATS at %v (%w): check the address, and that its server runs",
			endpoint, outage.Declare(err))
	}
}

// openStreams leaves alone those that exist, so what an operator has tuned stays.
func (b *Bus) openStreams(ctx context.Context) (err error) {
	// A run's event goes when all its consumers have acknowledged it.
	b.runs, err = b.openStream(ctx, messages.AnyRun,
		jetstream.StreamConfig{Name: runStream, Retention: jetstream.InterestPolicy, Duplicates: 10 * time.Minute})
	if err != nil {
		return err
	}
	b.traces, err = b.openStream(ctx, messages.AnyTrace, jetstream.StreamConfig{Name: "FSRACE_TRACES"})
	if err != nil {
		return err
	}
	b.journal, err = b.openStream(ctx, messages.AnyJournal,
		jetstream.StreamConfig{Name: "FSRACE_JOURNALS", DenyDelete: true, DenyPurge: true})
	if err != nil {
		return err
	}
	b.roster, err = b.openStream(ctx, anyEntry,
		jetstream.StreamConfig{Name: "FSRACE_ROSTER", MaxMsgsPerSubject: 1, MaxAge: EntryLife})
	return err
}

func (b *Bus) openStream(
	ctx context.Context, topic messages.Topic, config jetstream.StreamConfig,
) (jetstream.Stream, error) {
	stream, err := b.js.Stream(ctx, config.Name)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	config.Subjects = []string{topic.In(messages.AnyCampaign)}
	return createReplicated(func(replicas int) (jetstream.Stream, error) {
		config.Replicas = replicas
		// Any replica answers a direct read, and one that lags would say that a message is gone.
		config.AllowDirect = replicas == 1
		return b.js.CreateStream(ctx, config)
	})
}

func (b *Bus) openBucket(ctx context.Context, name string) (jetstream.ObjectStore, error) {
	bucket, err := b.js.ObjectStore(ctx, name)
	if !errors.Is(err, jetstream.ErrBucketNotFound) {
		return bucket, err
	}
	return createReplicated(func(replicas int) (jetstream.ObjectStore, error) {
		return b.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: name, Replicas: replicas})
	})
}

// notClustered is how a server that stands alone refuses replicas. A cluster's name is no sign: a leaf node has one.
const notClustered jetstream.ErrorCode = 10074

// createReplicated makes a stream or a bucket with three replicas in a cluster, and with one elsewhere.
func createReplicated[T any](create func(replicas int) (T, error)) (T, error) {
	handle, err := create(3)
	if hasCode(err, notClustered) {
		return create(1)
	}
	return handle, err
}

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode)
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
