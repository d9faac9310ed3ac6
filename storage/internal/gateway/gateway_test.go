package gateway_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/internal/gateway"
	"github.com/fsrace/fsrace/storage/internal/storagetest"
)

func TestClientsReachTheServerUntilTheGatewayEnds(t *testing.T) {
	server := strings.TrimPrefix(storagetest.NewNATS(t).URL, "nats://")
	cert, key := storagetest.Certificate(t)
	for name, test := range map[string]struct {
		listen  access.Listen
		options []nats.Option
	}{
		"plain": {access.Listen{Address: "127.0.0.1:0"}, nil},
		"TLS":   {access.Listen{Address: "127.0.0.1:0", Cert: cert, Key: key}, []nats.Option{nats.RootCAs(cert)}},
	} {
		t.Run(name, func(t *testing.T) {
			listener, config, err := test.listen.Open()
			check(t, err)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var forwarding sync.WaitGroup
			forwarding.Go(func() { gateway.Forward(ctx, listener, server, config) })

			options := append([]nats.Option{nats.NoReconnect(), nats.Timeout(time.Minute)}, test.options...)
			conn, err := nats.Connect(listener.Addr().String(), options...)
			check(t, err)
			defer conn.Close()
			check(t, conn.Flush())
			state, _ := conn.TLSConnectionState()
			if state.HandshakeComplete != (config != nil) {
				t.Errorf("the connection has TLS: %v", state.HandshakeComplete)
			}
			cancel()
			forwarding.Wait()
			eventually(t, "the client is cut off", conn.IsClosed)
		})
	}
}
