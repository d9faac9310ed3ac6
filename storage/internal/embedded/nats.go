package embedded

import (
	"errors"
	"math"
	"net"
	"time"

	nats "github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/storage/bus"
)

// minFreeSpace is enough for the servers to start, and to take a few traces.
const minFreeSpace = 32 << 20

func startNATS(dir string, secrets map[Account]string, port int) (*nats.Server, error) {
	users := &logins{secrets: secrets}
	server, err := nats.NewServer(&nats.Options{
		Host: "127.0.0.1", Port: port, CustomClientAuthentication: users, NoSigs: true, MaxPayload: bus.MaxPayload,
		ServerName:  bus.OwnServer,
		AuthTimeout: 30, // seconds, for a worker behind a slow link
		// The default limit is a share of what is free at the start, and would outlast a full disk.
		JetStream: true, StoreDir: dir, JetStreamMaxStore: math.MaxInt64 / 2,
	})
	if err != nil {
		return nil, err
	}
	users.server = server
	server.ConfigureLogger()
	server.Start()
	if !server.ReadyForConnections(time.Minute) {
		return nil, errors.New("NATS did not start")
	}
	return server, addAccounts(server)
}

// restartIfStuck restarts a server that has met a full disk, once there is room again.
// After a failed write JetStream takes no more, for as long as it runs.
func (f folder) restartIfStuck(server *nats.Server, secrets map[Account]string) (*nats.Server, error) {
	healthy := server.JetStreamEnabled() && server.Healthz(&nats.HealthzOptions{}).Error == ""
	if healthy || FreeSpace(string(f)) < minFreeSpace {
		return server, nil
	}
	port := server.Addr().(*net.TCPAddr).Port
	server.Shutdown()
	server.WaitForShutdown()
	if err := f.dropIndex(); err != nil {
		return server, err
	}
	fresh, err := startNATS(f.path("nats"), secrets, port)
	if err != nil {
		return server, err
	}
	return fresh, nil
}

// FreeSpace returns the bytes that are left on a folder's disk, or the most if it cannot tell.
func FreeSpace(dir string) uint64 {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil || disk.Blocks == 0 {
		return math.MaxUint64
	}
	return disk.Bavail * uint64(disk.Bsize)
}
