package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
)

// A Focus is the functions, source files and fields that a campaign is steered toward.
type Focus struct {
	sites *messages.SiteTable
	names map[string]bool
}

// NewFocus fails on a name that the kernel does not have.
func NewFocus(sites *messages.SiteTable, names ...string) (*Focus, error) {
	f := &Focus{sites, map[string]bool{}}
	for _, name := range names {
		if f.names[name] = true; !slices.Contains(sites.Names, name) && !isField(sites, name) {
			return nil, fmt.Errorf("this kernel has no function, file or field %q: write them as ext4_sync_file, fs/ext4/fsync.c or inode.i_state", name)
		}
	}
	return f, nil
}

func isField(sites *messages.SiteTable, name string) bool {
	tag, _, _ := strings.Cut(name, ".")
	return slices.ContainsFunc(sites.Structs, func(s *messages.Struct) bool { return s.Name == tag && tag != name }) ||
		slices.ContainsFunc(sites.Globals, func(g *messages.Member) bool { return g.Name == tag })
}

// Site reports whether a site is in focus, or is inlined into what is.
func (f *Focus) Site(site *messages.SiteStat) bool {
	return f.names[site.Field] || f.anyFrame(f.sites.Frames(site.Pc))
}

// Race reports whether a race is in focus, or one side is called from what is. So a
// lock that a caller no longer takes is noticed too.
func (f *Focus) Race(race *messages.Race) bool {
	return f.names[race.Field] || f.anyFrame(race.First.GetStack()) || f.anyFrame(race.Second.GetStack())
}

func (f *Focus) anyFrame(frames []*messages.Frame) bool {
	return slices.ContainsFunc(frames, func(frame *messages.Frame) bool { return f.names[frame.Function] || f.names[frame.File] })
}
