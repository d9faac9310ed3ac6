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
func (e *Env) CountBlocks(ctx context.Context, fs string, places []string, by string) ([]BlockCount, error) {
	all, err := e.readCoverage(ctx, fs)
	if err != nil {
		return nil, err
	}
	var counts []BlockCount
	for _, c := range all {
		within := places
		if len(within) == 0 {
			within = c.campaign.OwnFolders()
		}
		more := groupBlocks(c.campaign.Fs, c.reached.Blocks(c.sites), within, by)
		if len(more) == 0 && len(places) > 0 {
			return nil, BadInputf("nothing in %s is instrumented: "+
				"name a place such as fs/%s, or fuzz with --instrument", strings.Join(places, ", "), c.campaign.Fs)
		}
		counts = append(counts, more...)
	}
	return counts, nil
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
	all, err := e.readCoverage(ctx, fs)
	if err != nil {
		return err
	}
	for _, c := range all {
		if err := c.reached.WriteLcov(w, c.campaign.Fs, c.sites); err != nil {
			return err
		}
	}
	return nil
}

// An fsCoverage is what a file system's campaigns on its newest kernel have reached, with the first of those.
type fsCoverage struct {
	campaign *messages.Campaign
	sites    *messages.SiteTable
	reached  *coverage.Set
}

func (e *Env) readCoverage(ctx context.Context, fs string) (read []fsCoverage, _ error) {
	store, err := e.Open(ctx, Existing)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	all, err := campaignsOn(ctx, store, fs)
	if err != nil {
		return nil, err
	}
	byFS := map[string][]*messages.Campaign{}
	for _, campaign := range all {
		byFS[campaign.Fs] = append(byFS[campaign.Fs], campaign)
	}
	for _, name := range slices.Sorted(maps.Keys(byFS)) {
		campaigns := onNewestKernel(byFS[name])
		sites, sitesErr := e.sitesOf(ctx, store, campaigns[0])
		reached, err := query.ReadCoverage(ctx, store.Bus, campaigns...)
		if err = cmp.Or(sitesErr, err); err != nil {
			return nil, err
		}
		read = append(read, fsCoverage{campaigns[0], sites, reached})
	}
	return read, nil
}
