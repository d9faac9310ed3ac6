package jobs

import (
	"cmp"
	"context"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// A BlockCount is how much of one place in the kernel tree is covered. Its JSON keys are a contract.
type BlockCount struct {
	FS      string `json:"fs"`
	Place   string `json:"place"`
	Reached int    `json:"reached"`
	Blocks  int    `json:"blocks"`
	Orders  int    `json:"orders"` // forced with a context parked there
}

// Groupings are what a BlockCount can be of. The first is all the places together.
var Groupings = []string{"fs", "file", "folder", "function"}

// CountBlocks counts within some places, or within the file system's own code if there are none.
func (e *Env) CountBlocks(ctx context.Context, fs string, places []string, by string) (counts []BlockCount, _ error) {
	err := e.eachCoverage(ctx, fs, func(_ *storage.Store, c fsCoverage) error {
		within, fs := places, c.campaigns[0].Fs
		if len(within) == 0 {
			within = c.campaigns[0].OwnFolders()
		}
		more := groupBlocks(fs, c.reached.Blocks(c.sites), within, by)
		if len(more) == 0 && len(places) > 0 {
			return BadInputf("nothing in %s is instrumented: "+
				"name a place such as fs/%s, or fuzz with --instrument", strings.Join(places, ", "), fs)
		}
		counts = append(counts, more...)
		return nil
	})
	return counts, err
}

func groupBlocks(fs string, tallies []coverage.Tally, within []string, by string) (counts []BlockCount) {
	byPlace := map[string]BlockCount{}
	for _, tally := range tallies {
		if tally.Within(within...) {
			place := placeOf(tally, within, by)
			sum := byPlace[place]
			byPlace[place] = BlockCount{
				fs, place, sum.Reached + tally.Reached, sum.Blocks + tally.Blocks, sum.Orders + tally.Orders,
			}
		}
	}
	for _, place := range slices.Sorted(maps.Keys(byPlace)) {
		counts = append(counts, byPlace[place])
	}
	return counts
}

func placeOf(tally coverage.Tally, within []string, by string) string {
	switch by {
	case "folder":
		return path.Dir(tally.File)
	case "file":
		return tally.File
	case "function":
		return tally.File + ":" + tally.Function
	default:
		return strings.Join(within, ",")
	}
}

// WriteLcov makes a test of each file system.
func (e *Env) WriteLcov(ctx context.Context, w io.Writer, fs string) error {
	return e.eachCoverage(ctx, fs, func(store *storage.Store, c fsCoverage) error {
		lines, err := query.ReadLines(ctx, store.DB, c.reached, c.sites, c.campaigns...)
		if err != nil {
			return err
		}
		return lines.WriteLcov(w, c.campaigns[0].Fs)
	})
}

// An fsCoverage is what a file system's campaigns on its newest kernel have reached.
type fsCoverage struct {
	campaigns []*messages.Campaign
	sites     *messages.SiteTable
	reached   *coverage.Set
}

func (e *Env) eachCoverage(ctx context.Context, fs string, use func(*storage.Store, fsCoverage) error) error {
	store, err := e.Open(ctx, Existing)
	if err != nil {
		return err
	}
	defer store.Close()
	all, err := campaignsOn(ctx, store, fs)
	if err != nil {
		return err
	}
	byFS := map[string][]*messages.Campaign{}
	for _, campaign := range all {
		byFS[campaign.Fs] = append(byFS[campaign.Fs], campaign)
	}
	for _, name := range slices.Sorted(maps.Keys(byFS)) {
		campaigns := onNewestKernel(byFS[name])
		sites, sitesErr := e.SitesOf(ctx, store, campaigns[0])
		reached, err := query.ReadCoverage(ctx, store.Bus, campaigns...)
		if err = cmp.Or(sitesErr, err); err != nil {
			return err
		}
		if err := use(store, fsCoverage{campaigns, sites, reached}); err != nil {
			return err
		}
	}
	return nil
}
