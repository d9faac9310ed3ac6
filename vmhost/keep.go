package vmhost

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/fsrace/fsrace/messages"
)

// find returns the path of a file that the work folder may keep, and that is otherwise in the cache.
func (h Host) find(name string) string {
	if kept := filepath.Join(h.Kept, name); h.Kept != "" && exists(kept) {
		return kept
	}
	return filepath.Join(h.Cache, name)
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

func sitesName(kernel string) string {
	return filepath.Join(guestsDir, filepath.Base(kernel), sitesPart)
}
func imageName(hash string) string    { return filepath.Join(imagesDir, filepath.Base(hash)) }
func workloadName(hash string) string { return filepath.Join(workloadsDir, filepath.Base(hash)) }

// ErrNoSites marks a campaign whose site table is neither in its work folder nor in the cache.
var ErrNoSites = errors.New("no site table")

// Sites returns the site table of a campaign's kernel.
func (h Host) Sites(campaign *messages.Campaign) (*messages.SiteTable, error) {
	name := h.find(sitesName(campaign.Kernel))
	table, err := load[*messages.SiteTable](name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("kernel build %s has %w in the work folder or in %s: "+
			"run this command once with the cache that campaign %s ran with, and the work folder keeps a copy",
			campaign.Kernel, ErrNoSites, h.Cache, campaign.Id)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged (%w): delete it, and run again", name, err)
	default:
		return table, nil
	}
}

// Keep gives the work folder its own copy of what the cache has of a campaign and no build could make again: the
// site table, and the user's image and workload. It also keeps the guest in the cache while the work folder is there.
func (h Host) Keep(campaign *messages.Campaign) error {
	names := []string{sitesName(campaign.Kernel)}
	if campaign.Image != "" {
		names = append(names, imageName(campaign.Image))
	}
	if campaign.Workload != "" {
		names = append(names, workloadName(campaign.Workload))
	}
	for _, name := range names {
		if err := copyIfLacking(filepath.Join(h.Cache, name), filepath.Join(h.Kept, name)); err != nil {
			return fmt.Errorf("the work folder cannot keep its copy of %s: %w", name, err)
		}
	}
	// This fails if the link is there already, or the guest is not.
	sites := filepath.Join(h.Kept, names[0])
	_ = os.Symlink(sites, filepath.Join(h.Cache, filepath.Dir(names[0]), neededBy, messages.ID(sites)))
	return nil
}

func copyIfLacking(from, to string) error {
	if exists(to) || !exists(from) {
		return nil
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(to, data, 0o600, renameio.WithTempDir(filepath.Dir(to)))
}
