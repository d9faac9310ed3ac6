package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

func (a *app) host() vmhost.Host {
	return vmhost.Host{Cache: a.cache, Kept: storage.KeptDir(a.workdir), Progress: a.progress.update}
}

// sitesOf looks in the work folder, in the cache, and then on the bus.
func (a *app) sitesOf(ctx context.Context, store *storage.Store, campaign *messages.Campaign) (*messages.SiteTable, error) {
	sites, missing := a.host().Sites(campaign)
	if !errors.Is(missing, vmhost.ErrNoSites) {
		return sites, missing
	}
	loan, err := a.loan(ctx, store, campaign)
	if errors.Is(err, errNotShared) {
		return nil, missing
	} else if err != nil {
		return nil, err
	}
	return a.host().BorrowSites(ctx, loan)
}

// keepCopies has the work folder keep what its campaigns need of the cache. It does so at every opening, since the
// folder may have moved, or its campaigns may have begun on another host or without such copies.
func (a *app) keepCopies(ctx context.Context, store *storage.Store) error {
	if !store.HasWritableFolder() {
		return nil
	}
	campaigns, err := store.Campaigns(ctx)
	for _, campaign := range campaigns {
		err = cmp.Or(err, a.host().Keep(campaign))
	}
	return err
}
