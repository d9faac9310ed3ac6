package main

import (
	"context"
	"errors"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// sitesOf looks in the cache, and then on the bus.
func (a *app) sitesOf(ctx context.Context, store *storage.Store, campaign *messages.Campaign) (*messages.SiteTable, error) {
	guest, missing := a.host().Guest(campaign)
	if missing == nil {
		return guest.Sites()
	}
	loan, err := a.loan(ctx, store, campaign)
	if errors.Is(err, errNotShared) {
		return nil, missing
	} else if err != nil {
		return nil, err
	}
	return a.host().BorrowSites(ctx, loan)
}
