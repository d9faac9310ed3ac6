package storage

import (
	"context"
	"time"

	"github.com/fsrace/fsrace/storage/internal/embedded"
	"github.com/fsrace/fsrace/storage/internal/engine"
)

// RunHelper must come first in main, and in TestMain. A work folder's servers
// run in a second copy of the calling binary, and in that copy it does not return.
func RunHelper() { embedded.Main() }

// HasEngine reports whether the ClickHouse engine is in a cache folder.
func HasEngine(cache string) bool {
	_, present := engine.Library(cache)
	return present
}

// FetchEngine puts the ClickHouse engine in a cache folder, unless it is there.
func FetchEngine(ctx context.Context, cache string, progress func(string)) error {
	_, err := engine.Fetch(ctx, cache, progress)
	return err
}

func (s *Store) attach(ctx context.Context, library string) (err error) {
	if embedded.NeedsCopy(s.private("")) {
		if s.options.Create {
			return s.readOnlyError()
		}
		s.copy, err = embedded.Copy(s.private(""))
		if err != nil {
			return err
		}
	}
	s.lease, err = embedded.Attach(ctx, s.private(""), library)
	return err
}

// ServerTime is the processor time that the work folder's own servers have used.
func (s *Store) ServerTime() time.Duration {
	if s.lease == nil {
		return 0
	}
	return s.lease.ProcessorTime()
}
