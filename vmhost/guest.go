// Package vmhost builds the guest and runs programs in it.
package vmhost

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost/internal/kernel"
	"github.com/fsrace/fsrace/vmhost/internal/workload"
)

// IsBadInput reports whether an error lies in what the user asked for, as
// opposed to the machine.
func IsBadInput(err error) bool {
	return slices.ContainsFunc([]error{
		kernel.ErrNotKernel, kernel.ErrMissingHook, kernel.ErrBadOption, kernel.ErrBadModule,
		workload.ErrBad, ErrUnknownFileSystem, ErrBadTarget,
	}, func(kind error) bool { return errors.Is(err, kind) })
}

// A Host builds guests and keeps them.
type Host struct {
	Cache    string            // a folder, which several processes may share
	Kept     string            // the absolute path of the work folder's part that Keep fills, if there is a work folder
	Progress func(line string) // told of steps that take a while
	Debug    bool              // a guest counts as cached only with its DebugFile
}

// A Guest is a built kernel with its executor.
type Guest struct {
	ID      string // a hash of both
	Release string // as uname -r prints it
	// What the runtime has no hook for in this kernel, and the options that it would have but for the tree.
	Unseen []string
	host   Host
}

func (g *Guest) file(name string) string { return filepath.Join(g.host.Cache, guestsDir, g.ID, name) }

func (g *Guest) makeFolder() error { return os.MkdirAll(g.file(neededBy), 0o755) }

func (g *Guest) isCached() bool {
	_, debuggable := g.DebugFile()
	return exists(g.file(sitesPart)) && (debuggable || !g.host.Debug)
}

// Sites loads the guest's site table.
func (g *Guest) Sites() (*messages.SiteTable, error) {
	table, err := load[*messages.SiteTable](g.file(sitesPart))
	if err != nil {
		return nil, fmt.Errorf("the cached guest is damaged (%w): delete %s and run again", err, g.file(""))
	}
	return table, nil
}

// ErrGuestGone marks a campaign whose guest has to be built again.
var ErrGuestGone = errors.New("is no longer in the cache")

// Guest returns the guest that a campaign ran on, if the cache still has it.
func (h Host) Guest(campaign *messages.Campaign) (*Guest, error) {
	g := &Guest{ID: campaign.Kernel, Release: campaign.KernelRelease, host: h}
	if !g.isCached() {
		return nil, fmt.Errorf("kernel build %s %w, %s", g.ID, ErrGuestGone, h.Cache)
	}
	markUsed(g.file(""))
	return g, nil
}
