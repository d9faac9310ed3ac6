package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// coverageJSON is a contract: add keys, and never change one.
type coverageJSON struct {
	FS      string `json:"fs"`
	Place   string `json:"place"`
	Reached int    `json:"reached"`
	Blocks  int    `json:"blocks"`
}

var groupings = map[string]func(coverage.Tally) string{
	"folder":   func(t coverage.Tally) string { return path.Dir(t.File) },
	"file":     func(t coverage.Tally) string { return t.File },
	"function": func(t coverage.Tally) string { return t.File + ":" + t.Function },
}

func (a *app) coverageCommand() *cobra.Command {
	var fs string
	var asJSON bool
	by := choiceFlag{"fs", append([]string{"fs"}, slices.Sorted(maps.Keys(groupings))...)}
	command := &cobra.Command{
		Use:   "coverage [PLACE...]",
		Short: "Count the basic blocks that each file system's campaigns reached, on its latest kernel",
		Long: "Count the basic blocks that each file system's campaigns reached, on its latest kernel.\n\n" +
			"A PLACE is a folder or a file of the kernel tree. With none, it is the file system's own code.\n" +
			"`fsrace export --format lcov` writes the same by line.",
		RunE: func(command *cobra.Command, places []string) error {
			return a.withStore(command.Context(), false, func(store *storage.Store) error {
				rows, err := a.countBlocks(command.Context(), store, fs, places, groupings[by.choice])
				if err != nil {
					return err
				}
				return printRows(rows, asJSON, "FS\tPLACE\tREACHED\tBLOCKS\tSHARE", func(r coverageJSON) string {
					return fmt.Sprintf("%s\t%s\t%d\t%d\t%s", r.FS, r.Place, r.Reached, r.Blocks, percent(r.Reached, r.Blocks))
				})
			})
		},
	}
	command.Flags().StringVar(&fs, "fs", "", "only this file system")
	command.Flags().Var(&by, "by", "what each line counts")
	jsonFlag(command, &asJSON)
	return command
}

func percent(part, whole int) string {
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(max(whole, 1)))
}

// campaignsOn returns those of a file system, or all if none is named.
func campaignsOn(ctx context.Context, store *storage.Store, fs string) ([]*messages.Campaign, error) {
	campaigns, err := store.Campaigns(ctx)
	campaigns = slices.DeleteFunc(campaigns, func(c *messages.Campaign) bool { return fs != "" && !strings.EqualFold(c.Fs, fs) })
	if err == nil && fs != "" && len(campaigns) == 0 {
		err = badInput{fmt.Errorf("this work folder has no campaign on %q: run `fsrace fuzz` on it first, or leave --fs out", fs)}
	}
	return campaigns, err
}

// latestCampaigns returns, by file system, the campaigns on its latest kernel.
func latestCampaigns(ctx context.Context, store *storage.Store, fs string) (map[string][]*messages.Campaign, error) {
	campaigns, err := campaignsOn(ctx, store, fs)
	latest := map[string][]*messages.Campaign{}
	for _, c := range campaigns {
		latest[c.Fs] = append(slices.DeleteFunc(latest[c.Fs], func(old *messages.Campaign) bool { return old.Kernel != c.Kernel }), c)
	}
	return latest, err
}

func (a *app) countBlocks(ctx context.Context, store *storage.Store, fs string, places []string, group func(coverage.Tally) string) (rows []coverageJSON, err error) {
	latest, err := latestCampaigns(ctx, store, fs)
	if err != nil {
		return nil, err
	}
	for _, fs := range slices.Sorted(maps.Keys(latest)) {
		reached, sites, err := a.readCoverage(ctx, store, latest[fs])
		if err != nil {
			return nil, err
		}
		own := places
		if len(own) == 0 {
			own = latest[fs][0].OwnFolders()
		}
		counted := groupBlocks(fs, reached.Blocks(sites), own, group)
		if len(counted) == 0 && len(places) > 0 {
			return nil, badInput{fmt.Errorf("nothing in %s is instrumented: name a place such as fs/%s, or fuzz with --instrument", strings.Join(places, ", "), fs)}
		}
		rows = append(rows, counted...)
	}
	return rows, nil
}

func (a *app) readCoverage(ctx context.Context, store *storage.Store, campaigns []*messages.Campaign) (*coverage.Set, *messages.SiteTable, error) {
	sites, err := a.sitesOf(ctx, store, campaigns[0])
	if err != nil {
		return nil, nil, err
	}
	reached, err := actors.ReadCoverage(ctx, store, campaigns...)
	return reached, sites, err
}

// exportLcov makes a test of each file system.
func (a *app) exportLcov(ctx context.Context, fs string) error {
	return a.withStore(ctx, false, func(store *storage.Store) error {
		latest, err := latestCampaigns(ctx, store, fs)
		if err != nil {
			return err
		}
		for _, fs := range slices.Sorted(maps.Keys(latest)) {
			reached, sites, err := a.readCoverage(ctx, store, latest[fs])
			if err != nil {
				return err
			}
			a.progress.clear()
			if err := reached.WriteLcov(os.Stdout, fs, sites); err != nil {
				return err
			}
		}
		return nil
	})
}

func groupBlocks(fs string, tallies []coverage.Tally, places []string, group func(coverage.Tally) string) []coverageJSON {
	rows := map[string]coverageJSON{}
	for _, tally := range tallies {
		place := strings.Join(places, ",")
		if group != nil {
			place = group(tally)
		}
		if tally.Within(places...) {
			rows[place] = coverageJSON{fs, place, rows[place].Reached + tally.Reached, rows[place].Blocks + tally.Blocks}
		}
	}
	return slices.SortedFunc(maps.Values(rows), func(a, b coverageJSON) int { return cmp.Compare(a.Place, b.Place) })
}
