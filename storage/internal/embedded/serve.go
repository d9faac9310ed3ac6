// Package embedded runs the one server process of each work folder, which serves NATS and
// ClickHouse, and attaches commands to it.
//
// Three file locks decide its life, so that no kill leaves anything stale:
//   - Every client holds clients.lock shared. The server process waits to get it
//     exclusively, which means that the last client is gone, and then ends.
//   - The server process holds helper.lock for as long as it lives.
//   - A client holds start.lock while it finds or starts the server process.
package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	nats "github.com/nats-io/nats-server/v2/server"

	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/internal/engine"
)

// The server process is this same binary, started with this as its first argument.
const command = "__helper"

// An Endpoint says how to reach both servers. It holds secrets.
type Endpoint struct {
	NATS, NATSToken string
	ClickHouse      engine.Endpoint
	PID             int
}

// A folder is the part of a work folder that only its owner may read.
type folder string

func (f folder) path(name string) string       { return filepath.Join(string(f), name) }
func (f folder) lock(name string) *flock.Flock { return flock.New(f.path(name + ".lock")) }

// Main does not return if this process was started as a server process.
func Main() {
	if len(os.Args) != 4 || os.Args[1] != command {
		return
	}
	// Both locks are held until the process is gone, so that the next server process
	// cannot find the servers' files still open.
	f := folder(os.Args[2])
	alive, clients := f.lock("helper"), f.lock("clients")
	err := alive.Lock()
	if err == nil {
		err = f.serve(os.Args[3], clients)
	}
	HandBack(string(f))
	f.removeIfCopy()
	runtime.KeepAlive([]*flock.Flock{alive, clients})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Neither limit is met unless something hangs: a start takes a second or a few, and so does a stop.
const startLimit, stopLimit = 2 * time.Minute, 8 * time.Second

// servers are a folder's two.
type servers struct {
	secrets  map[Account]string
	nats     *nats.Server
	database *engine.Server
}

// serve may leave the servers to end with the process, which loses nothing that they acknowledged.
func (f folder) serve(library string, clients *flock.Flock) error {
	unused := inBackground(clients.Lock)
	var s servers
	select {
	case err := <-inBackground(func() error { return f.startServers(&s, library) }):
		if err != nil {
			return err
		}
	case err := <-unused:
		return err
	case <-time.After(startLimit):
		return fmt.Errorf("NATS and ClickHouse had not started after %v", startLimit)
	}

	text, err := json.Marshal(Endpoint{s.nats.ClientURL(), s.secrets[NATS], s.database.Endpoint, os.Getpid()})
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(f.path("endpoint.json"), text, 0o600); err != nil {
		return err
	}
	defer os.Remove(f.path("endpoint.json"))

	for {
		select {
		case err := <-unused:
			if err != nil {
				return err
			}
			return s.stop()
		case <-s.database.Ended:
			return errors.New("ClickHouse ended")
		case <-time.After(time.Second):
			s.nats, err = f.restartIfStuck(s.nats, s.secrets)
			if err != nil {
				return err
			}
		}
	}
}

func inBackground(do func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- do() }()
	return done
}

// startServers starts both at once, since each goes through its files before it answers.
func (f folder) startServers(s *servers, library string) (err error) {
	s.secrets, err = f.secrets()
	if err != nil {
		return err
	}
	started := inBackground(func() error { return f.startBus(s) })
	s.database, err = engine.Serve(library, f.path("clickhouse"), engine.Passwords{
		Writer: s.secrets[Writer], Reader: s.secrets[Reader], Worker: s.secrets[Worker],
	})
	return errors.Join(err, <-started)
}

func (f folder) startBus(s *servers) (err error) {
	start := func() (*nats.Server, error) { return startNATS(f.path("nats"), s.secrets, nats.RANDOM_PORT) }
	// In a folder from before there was a mark, only the index knows where the journals ended.
	// If that end is gone, a start with the index leaves a gap in its place.
	if !f.has(markFile) && f.has(journalIndex) {
		server, err := start()
		if err != nil {
			return err
		}
		server.Shutdown()
	}
	if err := errors.Join(f.dropIndex(), f.dropUnwrittenQueues()); err != nil {
		return err
	}
	s.nats, err = start()
	if err != nil {
		return err
	}
	endpoint, err := access.Service{URL: s.nats.ClientURL()}.Resolve("nats", "nats")
	if err != nil {
		return err
	}
	endpoint.Secret = s.secrets[NATS]
	own, err := bus.Connect(context.Background(), endpoint, time.Minute)
	if err != nil {
		return err
	}
	return f.serveSyncs(context.Background(), own)
}

func (s *servers) stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), stopLimit)
	defer cancel()
	finished := s.database.Finish(ctx)
	go func() {
		s.nats.Shutdown()
		cancel()
	}()
	<-ctx.Done()
	return finished
}
