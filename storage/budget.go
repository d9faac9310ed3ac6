package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize"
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

// KeepWithin drops old traces as the work folder nears its budget. Runs, journals
// and the traces that are evidence stay, and if they alone exceed it, it fails.
func (s *Store) KeepWithin(ctx context.Context, budget uint64) error {
	// Headroom for what arrives until the next call, and for a merge's second copy.
	goal := budget - min(budget/2, max(budget/20, 80*humanize.MByte))
	used := s.Usage()
	if used <= goal {
		return nil
	}
	freed, err := s.Evict(ctx, used-goal)
	if err == nil && used > budget+freed {
		return fmt.Errorf("%w: runs, findings and their evidence take more than %s; run again with a larger --max-disk",
			ErrOverBudget, humanize.Bytes(budget))
	}
	return err
}
