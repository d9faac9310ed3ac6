package storage

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/bus"
)

// marker tells a work folder from any other, and holds the version of its layout.
const (
	marker = "fsrace-workdir"
	layout = "1\n"
)

// Prepare does the part of Open that is quick: it checks the settings, and checks
// the folder or makes it. A reader of two external servers needs no folder.
func Prepare(o Options) error {
	if err := o.checkServices(); err != nil {
		return err
	}
	if !o.Embedded() && !o.Create {
		return nil
	}
	version, err := os.ReadFile(filepath.Join(o.Dir, marker))
	switch {
	case err == nil && (string(version) == layout || len(version) == 0):
		return nil // a full disk could leave it empty
	case err == nil:
		return fmt.Errorf("%w that this fsrace can read at %s: a newer one wrote it", ErrNoWorkFolder, o.Dir)
	case !o.Create && errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w at %s: run `fsrace fuzz` first, name yours with --workdir, "+
			"or give both --nats and --clickhouse", ErrNoWorkFolder, o.Dir)
	case errors.Is(err, fs.ErrNotExist):
		err = makeFolder(o.Dir)
	}
	if err != nil {
		return fmt.Errorf("%w can be had at %s, so give another --workdir: %w", ErrNoWorkFolder, o.Dir, err)
	}
	return nil
}

func (o Options) checkServices() error {
	if o.NATS.URL != "" {
		if _, err := resolveNATS(o.NATS); err != nil {
			return err
		}
	}
	if o.ClickHouse.URL == "" && o.Cluster != "" {
		return fmt.Errorf("%w: a work folder's own ClickHouse has no cluster: "+
			"give --clickhouse too, or leave out --clickhouse-cluster", access.ErrBad)
	}
	if o.ClickHouse.URL == "" {
		return nil
	}
	_, err := resolveClickHouse(o.ClickHouse)
	return err
}

func makeFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, marker), []byte(layout), 0o644, renameio.WithTempDir(dir))
}

// ReadOnly reports whether the work folder cannot be written. What is read then is a temporary copy.
func (s *Store) ReadOnly() bool { return s.copy != "" }

func (s *Store) readOnlyError() error {
	return fmt.Errorf("%w: make %s writable, or use a copy of it", ErrReadOnly, s.dir)
}

// freeze keeps a temporary copy from taking what would be lost with it, and from growing.
func (s *Store) freeze(ctx context.Context) error {
	if s.ownsNATS() {
		s.Bus.RefuseAppends(s.readOnlyError())
	}
	if s.options.ClickHouse.URL == "" {
		return s.DB.StopMerges(ctx)
	}
	return nil
}

// Coordinate makes this process the work folder's one coordinator of a campaign,
// until it calls release or dies. Between folders, it is Claim that decides.
func (s *Store) Coordinate(campaign string) (release func(), err error) {
	if s.ReadOnly() {
		return nil, s.readOnlyError()
	}
	if err := os.MkdirAll(s.private(""), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(s.private("campaign-" + campaign + ".lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		pid, _ := os.ReadFile(lock.Path())
		return nil, fmt.Errorf("%w in %s, as process %s: stop that one, or give this one another --workdir",
			bus.ErrBusy, s.dir, pid)
	}
	return func() { lock.Close() }, os.WriteFile(lock.Path(), fmt.Append(nil, os.Getpid()), 0o600)
}

// FolderName tells this work folder from all others, its own copies included, for
// as long as it stays where it is. The caller has called Coordinate.
func (s *Store) FolderName(campaign string) (string, error) {
	name := s.private("campaign-" + campaign + ".name")
	random, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		random = []byte(rand.Text())
		err = renameio.WriteFile(name, random, 0o600)
	}
	host, _ := os.Hostname()
	return messages.ID(string(random), host, s.dir), err
}

// private returns a path in the part of the work folder that only its owner may read.
func (s *Store) private(name string) string {
	return filepath.Join(cmp.Or(s.copy, filepath.Join(s.dir, "store")), name)
}

// KeptDir returns the absolute path at which a work folder keeps its copies of what its campaigns need of the cache.
func KeptDir(workdir string) string {
	dir, _ := filepath.Abs(workdir) // Open reports a failure
	return filepath.Join(dir, "store", "kept")
}

// HasWritableFolder reports whether the store is in a work folder that can take such copies.
func (s *Store) HasWritableFolder() bool { return s.lease != nil && !s.ReadOnly() }
