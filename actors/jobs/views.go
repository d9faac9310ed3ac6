package jobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/storage"
)

// Query writes the result of a user's SQL in one of ClickHouse's formats.
func (e *Env) Query(ctx context.Context, w io.Writer, sql, format string) error {
	store, err := e.Open(ctx, Existing)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := e.RefreshViews(ctx, store); err != nil {
		return err
	}
	return store.DB.Query(ctx, sql, format, w)
}

// RefreshViews brings the SQL views up to the journals and to the user's suppressions.
func (e *Env) RefreshViews(ctx context.Context, store *storage.Store) error {
	suppressions, err := e.ReadSuppressions()
	if err != nil {
		return err
	}
	return query.RefreshViews(ctx, store, suppressions)
}

// KeepViewsFresh does until ctx ends what Query does before each query. It tells of each new failure once.
func (e *Env) KeepViewsFresh(ctx context.Context, store *storage.Store) {
	var last string
	for {
		err := e.RefreshViews(ctx, store)
		if err != nil && err.Error() != last && ctx.Err() == nil {
			e.Progress.Note("the views may lag: " + err.Error())
		}
		last = fmt.Sprint(err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(10 * time.Second):
		}
	}
}

// Rebuild checks the store for damage, and makes the projections anew. It returns how many events the journals hold.
func (e *Env) Rebuild(ctx context.Context, acceptLoss bool) (events uint64, err error) {
	options := e.storageOptions(Existing)
	options.Damaged = true
	store, err := storage.Open(ctx, options)
	if err != nil {
		return 0, err
	}
	defer store.Close()
	rebuilt, err := store.Rebuild(ctx, acceptLoss)
	if err != nil {
		return 0, err
	}
	for _, loss := range rebuilt.Accepted {
		e.Progress.Note("accepted: " + loss)
	}
	for _, id := range rebuilt.Unstarted {
		e.Progress.Note("campaign " + id + " has lost its start: " +
			"to list its findings, run the command that began it again")
	}
	return rebuilt.Events, errors.Join(e.storeBlocks(ctx, store), e.RefreshViews(ctx, store))
}

// storeBlocks adds the basic blocks of the kernels whose campaigns ran with another database.
func (e *Env) storeBlocks(ctx context.Context, store *storage.Store) error {
	campaigns, err := store.Bus.Campaigns(ctx)
	if err != nil {
		return err
	}
	done := map[string]bool{}
	for _, c := range campaigns {
		if done[c.Kernel] {
			continue
		}
		sites, missing := e.SitesOf(ctx, store, c)
		if missing != nil {
			continue
		}
		done[c.Kernel] = true
		if err := store.DB.PutBlocks(ctx, c.Kernel, sites, coverage.BlockSites); err != nil {
			return err
		}
	}
	return nil
}
