package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
)

// A Focus is the functions, source files and fields that a campaign is steered toward.
type Focus struct {
	sites    *messages.SiteTable
	names    map[string]bool
	change   *Change   // if it is a patch's
	reported *Reported // in place of names
	leaning  bool
}

// NewFocus fails on a name that the kernel does not have.
func NewFocus(sites *messages.SiteTable, names ...string) (*Focus, error) {
	f := &Focus{sites: sites, names: map[string]bool{}}
	for _, name := range names {
		if f.names[name] = true; !slices.Contains(sites.Names, name) && !isField(sites, name) {
			return nil, fmt.Errorf("this kernel has no function, file or field %q: write them as ext4_sync_file, fs/ext4/fsync.c or inode.i_state", name)
		}
	}
	return f, nil
}

// Focus returns the focus on the changed functions, given the kernel that has them.
func (c *Change) Focus(head *messages.SiteTable) *Focus {
	f := &Focus{sites: head, names: map[string]bool{}, change: c}
	for _, function := range c.Functions {
		f.names[function] = true
	}
	return f
}

// Leaning returns a focus on some functions that excludes no race.
func Leaning(sites *messages.SiteTable, functions []string) *Focus {
	f := &Focus{sites: sites, names: map[string]bool{}, leaning: true}
	for _, function := range functions {
		f.names[function] = true
	}
	return f
}

// Excludes reports whether a race is not worth confirming. With no focus, none is.
func (f *Focus) Excludes(race *messages.Race) bool { return f != nil && !f.leaning && !f.Race(race) }

// IsMetBy reports whether a race is all that the campaign was to find.
func (f *Focus) IsMetBy(race *messages.Race) bool {
	return f != nil && f.reported != nil && race.Confirmed && f.Race(race)
}

func isField(sites *messages.SiteTable, name string) bool {
	tag, _, _ := strings.Cut(name, ".")
	return slices.ContainsFunc(sites.Structs, func(s *messages.Struct) bool { return s.Name == tag && tag != name }) ||
		slices.ContainsFunc(sites.Globals, func(g *messages.Member) bool { return g.Name == tag })
}

// Site reports whether a site is in focus, or is inlined into what is. Of a
// function to which a patch adds lines, only the sites on those are.
func (f *Focus) Site(site *messages.SiteStat) bool {
	if f.reported != nil {
		return f.reported.Site(0, site) || f.reported.Site(1, site)
	}
	return f.isOwn(site.Field, f.sites.Frames(site.Pc))
}

func (f *Focus) isOwn(field string, frames []*messages.Frame) bool {
	side := &messages.Side{Stack: frames}
	if f.change != nil && f.change.grown[side.Function()] {
		return f.change.IsNew(side)
	}
	return f.names[field] || f.anyFrame(frames)
}

// Closeness counts the sides of a race whose own site is in focus.
func (f *Focus) Closeness(race *messages.Race) (sides int) {
	for _, side := range []*messages.Side{race.First, race.Second} {
		if f.isOwn(race.Field, f.sites.Frames(side.GetPc())) {
			sides++
		}
	}
	return sides
}

// Race reports whether a race is in focus, or one side is called from what is. So a
// lock that a caller no longer takes is noticed too.
func (f *Focus) Race(race *messages.Race) bool {
	if f.reported != nil {
		return f.reported.Matches(race)
	}
	return f.names[race.Field] || f.anyFrame(race.First.GetStack()) || f.anyFrame(race.Second.GetStack())
}

func (f *Focus) anyFrame(frames []*messages.Frame) bool {
	return slices.ContainsFunc(frames, func(frame *messages.Frame) bool { return f.names[frame.Function] || f.names[frame.File] })
}
