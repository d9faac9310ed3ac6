// Package helper runs the one process for each work folder that serves NATS and
// ClickHouse, and attaches commands to it.
//
// Three file locks decide its life, so that no kill leaves anything stale:
//   - Every client holds clients.lock shared. The helper waits to get it
//     exclusively, which means that the last client is gone, and then ends.
//   - The helper holds helper.lock for as long as it lives.
//   - A client holds start.lock while it finds or starts the helper.
package helper

import (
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

	"github.com/fsrace/fsrace/storage/internal/engine"
)

// The helper is this same binary, started with this as its first argument.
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

// Main does not return if this process was started as a helper.
func Main() {
	if len(os.Args) != 4 || os.Args[1] != command {
		return
	}
	// Both locks are held until the process is gone, so that the next helper
	// cannot find the servers' files still open.
	f := folder(os.Args[2])
	alive, clients := f.lock("helper"), f.lock("clients")
	err := alive.Lock()
	if err == nil {
		err = f.serve(os.Args[3], clients)
	}
	runtime.KeepAlive([]*flock.Flock{alive, clients})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (f folder) serve(library string, clients *flock.Flock) error {
	secrets, err := f.secrets()
	if err != nil {
		return err
	}
	// After a kill, each goes through its files before it answers.
	var bus *nats.Server
	started := make(chan error)
	go func() {
		var err error
		bus, err = startNATS(f.path("nats"), secrets, nats.RANDOM_PORT)
		started <- err
	}()
	database, err := engine.Serve(library, f.path("clickhouse"), secrets[Writer], secrets[Reader])
	if err := errors.Join(err, <-started); err != nil {
		return err
	}
	defer func() { bus.Shutdown() }()
	defer database.Stop()

	endpoint := Endpoint{bus.ClientURL(), secrets[NATS], database.Endpoint, os.Getpid()}
	text, err := json.Marshal(endpoint)
	if err == nil {
		err = renameio.WriteFile(f.path("endpoint.json"), text, 0o600)
	}
	if err != nil {
		return err
	}
	defer os.Remove(f.path("endpoint.json"))

	unused := make(chan error, 1)
	go func() { unused <- clients.Lock() }()
	for {
		select {
		case err := <-unused:
			return err
		case <-database.Ended:
			return errors.New("ClickHouse ended")
		case <-time.After(time.Second):
			if bus, err = f.revive(bus, secrets); err != nil {
				return err
			}
		}
	}
}
