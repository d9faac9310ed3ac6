package jobs

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// campaignsOn returns the stored campaigns of a file system, or all if none is named.
func campaignsOn(ctx context.Context, store *storage.Store, fs string) ([]*messages.Campaign, error) {
	return campaignsBy(ctx, store, (*messages.Campaign).GetFs, fs,
		BadInputf("this work folder has no campaign on %q: run `fsrace fuzz` on it first, or leave --fs out", fs))
}

// campaignsWith is likewise for a profile.
func campaignsWith(ctx context.Context, store *storage.Store, profile string) ([]*messages.Campaign, error) {
	return campaignsBy(ctx, store, (*messages.Campaign).GetProfile, profile,
		BadInputf("this work folder has no campaign with the profile %q: "+
			"`fsrace sql 'SELECT DISTINCT fs, profile FROM campaigns'` lists those that it has", profile))
}

func campaignsBy(
	ctx context.Context, store *storage.Store, nameOf func(*messages.Campaign) string, name string, ifNone error,
) ([]*messages.Campaign, error) {
	campaigns, err := store.Bus.Campaigns(ctx)
	if err != nil || name == "" {
		return campaigns, err
	}
	campaigns = slices.DeleteFunc(campaigns, func(c *messages.Campaign) bool { return !strings.EqualFold(nameOf(c), name) })
	if len(campaigns) == 0 {
		return nil, ifNone
	}
	return campaigns, nil
}

// onNewestKernel takes at least one campaign, the oldest first.
func onNewestKernel(campaigns []*messages.Campaign) []*messages.Campaign {
	newest := campaigns[len(campaigns)-1].Kernel
	return slices.DeleteFunc(slices.Clone(campaigns), func(c *messages.Campaign) bool { return c.Kernel != newest })
}

func findCampaign(ctx context.Context, store *storage.Store, prefix string) (*messages.Campaign, error) {
	campaigns, err := store.Bus.Campaigns(ctx)
	if err != nil {
		return nil, err
	}
	campaigns = slices.DeleteFunc(campaigns, func(c *messages.Campaign) bool {
		return !strings.HasPrefix(c.Id, strings.ToLower(prefix))
	})
	if len(campaigns) != 1 {
		return nil, BadInputf("%d campaigns have an id that starts with %q: "+
			"`fsrace sql 'SELECT * FROM campaigns'` lists them", len(campaigns), prefix)
	}
	return campaigns[0], nil
}

// SitesOf looks in the work folder, in the cache, and then on the bus.
func (e *Env) SitesOf(
	ctx context.Context, store *storage.Store, campaign *messages.Campaign,
) (*messages.SiteTable, error) {
	sites, missing := e.host().Sites(campaign)
	if !errors.Is(missing, vmhost.ErrNoSites) {
		return sites, missing
	}
	shared, err := e.sharedMachine(ctx, store, campaign)
	if errors.Is(err, errNotShared) {
		return nil, missing
	}
	if err != nil {
		return nil, err
	}
	return e.host().FetchSites(ctx, shared)
}

var errNotShared = errors.New("its kernel is not on the bus")

func (e *Env) sharedMachine(
	ctx context.Context, store *storage.Store, campaign *messages.Campaign,
) (shared vmhost.SharedMachine, err error) {
	shared = vmhost.SharedMachine{Campaign: campaign, Fetch: store.Bus.FetchPart, Warn: e.Progress.Note}
	if shared.Spec, err = store.Bus.SharedMachine(ctx, campaign.Id); err != nil {
		return shared, err
	}
	if shared.Spec == nil {
		return shared, BadInputf("campaign %s was never served, so %w: run `fsrace serve --fs %s` with its kernel",
			campaign.Id, errNotShared, campaign.Fs)
	}
	shared.Catalog, err = e.Catalog()
	return shared, err
}
