package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/fsrace/fsrace/storage/internal/embedded"
)

// MinBudget leaves room for the bus's files and a few partitions of traces.
const MinBudget = 200 * humanize.MByte

// ErrOverBudget says that what must be kept does not fit the disk budget.
var ErrOverBudget = errors.New("the disk budget is used up")

// Usage returns the disk space that the work folder's bus and database take.
func (s *Store) Usage() (bytes uint64) {
	// Files come and go as we walk, and one that is gone takes no space.
	_ = filepath.WalkDir(s.private(""), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			bytes += uint64(info.Sys().(*syscall.Stat_t).Blocks) * 512
		}
		return nil
	})
	return bytes
}

// Stored returns the space that the budget is for: Usage, and what external servers hold for us.
func (s *Store) Stored(ctx context.Context) (uint64, error) {
	bytes := s.Usage()
	if s.options.NATS.URL != "" {
		streams, err := s.Bus.StreamBytes(ctx)
		if err != nil {
			return 0, err
		}
		bytes += streams
	}
	if s.options.ClickHouse.URL != "" {
		tables, err := s.DB.TableBytes(ctx)
		if err != nil {
			return 0, err
		}
		bytes += tables
	}
	return bytes, nil
}

// FreeSpace returns the bytes that are left on the disk of the work folder's own
// servers, and names the folder. External servers say themselves when theirs is full.
func (s *Store) FreeSpace() (bytes uint64, dir string) {
	if s.lease == nil {
		return math.MaxUint64, s.dir
	}
	return embedded.FreeSpace(s.dir), s.dir
}

// KeepWithin drops old traces as the store nears its budget. Runs, journals
// and the traces that are evidence stay, and if they alone exceed it, it fails.
func (s *Store) KeepWithin(ctx context.Context, budget uint64) error {
	// Headroom for what arrives until the next call, and for a merge's second copy.
	goal := budget - min(budget/2, max(budget/20, 80*humanize.MByte))
	used, err := s.Stored(ctx)
	if err != nil || used <= goal {
		return err
	}
	freed, err := s.DB.Evict(ctx, used-goal)
	if err == nil && used > budget+freed {
		return fmt.Errorf("%w: runs, findings and their evidence take more than %s; run again with a larger --max-disk",
			ErrOverBudget, humanize.Bytes(budget))
	}
	return err
}
