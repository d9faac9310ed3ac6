package storagetest

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/bus"
)

// PlainNATS is the least configuration that fsrace works with.
const PlainNATS = "max_payload: 8MB, jetstream {}\n"

// StartNATS runs a server in this process, on a free port of loopback.
func StartNATS(t *testing.T, config, storeDir string) *server.Server {
	options, err := server.ProcessConfigFile(config)
	Check(t, err)
	options.Host, options.Port = "127.0.0.1", server.RANDOM_PORT
	options.HTTPPort = 0
	options.StoreDir = storeDir
	options.NoSigs = true
	s, err := server.NewServer(options)
	Check(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	return s
}

// NewNATS starts an empty server that admits anyone.
func NewNATS(t *testing.T) access.Service {
	return access.Service{URL: StartNATS(t, Write(t, PlainNATS), t.TempDir()).ClientURL()}
}

// Join connects to NATS until the test ends.
func Join(t *testing.T, service access.Service, role bus.Role) *bus.Bus {
	b, err := storage.Join(t.Context(), service, role)
	Check(t, err)
	t.Cleanup(b.Close)
	return b
}

// Client is any program that has a role's credentials.
func Client(t *testing.T, service access.Service) (*nats.Conn, jetstream.JetStream) {
	endpoint, err := service.Resolve("nats", "nats", "tls")
	Check(t, err)
	login := nats.UserInfo(endpoint.User, endpoint.Secret)
	if endpoint.User == "" {
		login = nats.Token(endpoint.Secret)
	}
	conn, err := nats.Connect(service.URL, login, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	Check(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	Check(t, err)
	return conn, js
}
