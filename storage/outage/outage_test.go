package outage_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fsrace/fsrace/storage/outage"
)

func TestOnlyWhatMayPassIsAnOutage(t *testing.T) {
	for _, test := range []struct {
		err    error
		outage bool
	}{
		{io.EOF, true},
		{nats.ErrNoResponders, true},
		{nats.ErrReconnectBufExceeded, true},
		{&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, true},
		{&jetstream.APIError{Code: 503}, true},
		{&jetstream.APIError{Code: 500, Description: "write: No space left on device"}, true},
		{&clickhouse.Exception{Code: 252, Name: "TOO_MANY_PARTS"}, true},
		{&clickhouse.HTTPError{StatusCode: 502}, true},

		{context.Canceled, false},
		{jetstream.ErrMsgNotFound, false},
		{&clickhouse.Exception{Code: 62, Name: "SYNTAX_ERROR"}, false},
		{&clickhouse.HTTPError{StatusCode: 500}, false},
	} {
		marked := outage.Mark(fmt.Errorf("inner: %w", test.err))
		if outage.Is(fmt.Errorf("outer: %w", marked)) != test.outage {
			t.Errorf("%v is an outage: %v", test.err, !test.outage)
		}
	}
}

func TestAnErrorIsAnOutageOnlyOnceItIsMarked(t *testing.T) {
	if outage.Is(io.EOF) || outage.Mark(nil) != nil {
		t.Error("an outage is made of nothing")
	}
	declared := outage.Declare(os.ErrInvalid)
	if !outage.Is(declared) || !errors.Is(declared, os.ErrInvalid) {
		t.Errorf("%v is no outage, or has lost its cause", declared)
	}
}
