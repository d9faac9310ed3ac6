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
	"github.com/fsrace/fsrace/storage/internal/bus"
)

// marker tells a work folder from any other, and holds the version of its layout.
const (
	marker = "fsrace-workdir"
	layout = "1\n"
)

// Prepare does the part of Open that is quick: it checks the settings, and checks
// the folder or makes it. A reader of two external servers needs no folder.
func Prepare(o Options) (err error) {
	if o.NATS.URL != "" {
		_, err = resolveNATS(o.NATS)
	}
	if err == nil && o.ClickHouse.URL != "" {
		_, err = resolveClickHouse(o.ClickHouse)
	}
	if err != nil || !o.Embedded() && !o.Create {
		return err
	}
	name := filepath.Join(o.Dir, marker)
	version, err := os.ReadFile(name)
	switch {
	case err == nil && (string(version) == layout || len(version) == 0):
		return nil // a full disk could leave it empty
	case err == nil:
		return fmt.Errorf("%w that this fsrace can read at %s: a newer one wrote it", ErrNoWorkFolder, o.Dir)
	case !o.Create && errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w at %s: run `fsrace fuzz` first, name yours with --workdir, or give both --nats and --clickhouse", ErrNoWorkFolder, o.Dir)
	case errors.Is(err, fs.ErrNotExist):
		err = cmp.Or(os.MkdirAll(o.Dir, 0o755), renameio.WriteFile(name, []byte(layout), 0o644, renameio.WithTempDir(o.Dir)))
	}
	if err != nil {
		return fmt.Errorf("%w can be had at %s, so give another --workdir: %w", ErrNoWorkFolder, o.Dir, err)
	}
	return nil
}

// ReadOnly reports whether the work folder cannot be written. What is read then is a temporary copy.
func (s *Store) ReadOnly() bool { return s.copy != "" }

func (s *Store) readOnlyError() error {
	return fmt.Errorf("%w: make %s writable, or use a copy of it", ErrReadOnly, s.dir)
}

// freeze keeps a temporary copy from taking what would be lost with it, and from growing.
func (s *Store) freeze(ctx context.Context) error {
	if s.ownsNATS() {
		s.RefuseAppends(s.readOnlyError())
	}
	if s.options.ClickHouse.URL == "" {
		return s.StopMerges(ctx)
	}
	return nil
}

// LeaseLife is how long a dead coordinator keeps one on another host waiting.
const LeaseLife = bus.EntryLife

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
		return nil, fmt.Errorf("%w in %s, as process %s: stop that one, or give this one another --workdir", ErrBusy, s.dir, pid)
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
