// Package outage tells a service that is away from a request that is wrong. The
// first is waited out, and only the second counts against a message.
package outage

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var transient = []error{
	context.DeadlineExceeded, io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, syscall.ENOSPC,
	nats.ErrTimeout, nats.ErrNoResponders, nats.ErrConnectionReconnecting, nats.ErrDisconnected,
	jetstream.ErrNoStreamResponse, jetstream.ErrConsumerLeadershipChanged, jetstream.ErrServerShutdown,
	jetstream.ErrNoHeartbeat, jetstream.ErrAsyncPublishTimeout, jetstream.ErrTooManyStalledMsgs,
	clickhouse.ErrAcquireConnTimeout,
}

// The codes of ClickHouse's ErrorCodes.cpp that say "not now".
var transientCodes = []int32{
	75, 76, // CANNOT_WRITE_TO_FILE_DESCRIPTOR, CANNOT_OPEN_FILE: a full disk
	159, 202, 209, 210, // TIMEOUT_EXCEEDED, TOO_MANY_SIMULTANEOUS_QUERIES, SOCKET_TIMEOUT, NETWORK_ERROR
	236, 241, 242, 243, // ABORTED, MEMORY_LIMIT_EXCEEDED, TABLE_IS_READ_ONLY, NOT_ENOUGH_SPACE
	252, 279, 394, // TOO_MANY_PARTS, ALL_CONNECTION_TRIES_FAILED, QUERY_WAS_CANCELLED
}

// duplicateInFlight is what a cluster answers while it still replicates a message of the same id.
const duplicateInFlight = 10158

type marked struct{ error }

func (m marked) Unwrap() error { return m.error }

// Is reports whether Mark took an error for an outage.
func Is(err error) bool {
	_, is := errors.AsType[marked](err)
	return is
}

// Declare makes an outage of an error that Mark cannot know.
func Declare(err error) error { return marked{err} }

// Mark looks at what a call to NATS or ClickHouse returned. An EOF from anywhere
// else, such as QEMU's, never comes here and so is no outage.
func Mark(err error) error {
	if errors.Is(err, nats.ErrReconnectBufExceeded) && !Is(err) {
		// Its own text is of a buffer that we do not have.
		return marked{errors.New("the connection to NATS is lost")}
	}
	if err != nil && !Is(err) && isTransient(err) {
		return marked{err}
	}
	return err
}

func isTransient(err error) bool {
	if refusal, ok := errors.AsType[*clickhouse.Exception](err); ok {
		return slices.Contains(transientCodes, refusal.Code) || saysDiskFull(refusal.Message)
	}
	if refusal, ok := errors.AsType[*clickhouse.HTTPError](err); ok {
		return refusal.StatusCode > 500 // from a proxy in front of it
	}
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.Code == 503 || refusal.ErrorCode == duplicateInFlight || saysDiskFull(refusal.Description)
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || slices.ContainsFunc(transient, func(kind error) bool { return errors.Is(err, kind) })
}

func saysDiskFull(message string) bool {
	return strings.Contains(strings.ToLower(message), syscall.ENOSPC.Error())
}
