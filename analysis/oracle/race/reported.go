package race

import (
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/kcsan"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/conflict"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A Reported is a race that KCSAN saw, as one of our kernels would show it. Offsets in functions
// differ from build to build, so it goes by the two functions and by what the accesses do.
type Reported struct {
	kcsan.Report
	sites      *messages.SiteTable
	sameSource bool // so sizes and lines count too
}

// NewReported takes the kernel's site table and its release.
func NewReported(report kcsan.Report, sites *messages.SiteTable, release string) *Reported {
	return &Reported{report, sites, report.Release == strings.TrimSuffix(release, "+")}
}

// Site reports whether the accesses of a site could be one side. None is of a side of unknown origin.
func (r *Reported) Site(side int, site *messages.SiteStat) bool {
	return r.Sides[side].Function() != "" && r.is(side, r.sites.Frames(site.Pc), site.Writes, site.Marked, 0)
}

// SitesAmong picks those of each side. One that has been marked since the report counts all the same.
func (r *Reported) SitesAmong(sites []*messages.SiteStat) (pcs [2][]uint32) {
	for side := range pcs {
		for _, site := range sites {
			if r.Site(side, &messages.SiteStat{Pc: site.Pc, Writes: site.Writes, Marked: r.Sides[side].Marked}) {
				pcs[side] = append(pcs[side], site.Pc)
			}
		}
	}
	return pcs
}

// Matches reports whether a race is the one that was reported.
func (r *Reported) Matches(race *messages.Race) bool {
	is := func(side int, s *messages.Side) bool {
		return r.is(side, s.Stack, s.Writes(), trace.Flags(s.Flags).Has(trace.Marked), s.Size)
	}
	return is(0, race.First) && is(1, race.Second) || is(1, race.First) && is(0, race.Second)
}

func (r *Reported) is(side int, stack []*messages.Frame, writes, marked bool, size uint32) bool {
	s := r.Sides[side]
	if s.Function() == "" {
		return writes
	}
	if s.Kind != "" && (writes != (s.Kind != "read") || marked != s.Marked) {
		return false
	}
	if r.sameSource && size != 0 && s.Size != 0 && size != s.Size {
		return false
	}
	if source := messages.SourceFrame(s.Stack); r.sameSource && source.Line != 0 {
		isAtSource := func(f *messages.Frame) bool { return f.Location() == source.Location() }
		return slices.ContainsFunc(stack, isAtSource) && encloses(s, stack)
	}
	return encloses(s, stack)
}

// encloses allows for two compilers' choices of what to inline.
func encloses(s kcsan.Side, stack []*messages.Frame) bool {
	for _, frame := range stack {
		if frame.Function == s.Function() {
			return true
		}
		inlinedThere := slices.ContainsFunc(s.Stack, func(f *messages.Frame) bool {
			return f.Inlined && f.Function == frame.Function
		})
		if !frame.Inlined && !inlinedThere && !strings.HasSuffix(frame.File, ".h") {
			return false
		}
	}
	return false
}

// comesAsReported reports whether the two sides of a meeting have the report's nearest callers.
func (r *Reported) comesAsReported(meeting *messages.Race) bool {
	const nearest = 2
	has := func(side int, s *messages.Side) bool {
		outOfLine := func(stack []*messages.Frame) []*messages.Frame {
			return slices.DeleteFunc(slices.Clone(stack), func(f *messages.Frame) bool { return f.Inlined })
		}
		// Our stack ends where the instrumented code does.
		theirs := outOfLine(r.Sides[side].Stack)
		theirs = theirs[:min(1+nearest, len(theirs), len(outOfLine(s.Stack)))]
		return !slices.ContainsFunc(theirs, func(caller *messages.Frame) bool {
			return !slices.ContainsFunc(s.Stack, func(f *messages.Frame) bool { return f.Function == caller.Function })
		})
	}
	return has(0, meeting.First) && has(1, meeting.Second) || has(1, meeting.First) && has(0, meeting.Second)
}

// Guards says what kept the two sides of the report apart, each time that they met in a run.
func (r *Reported) Guards(indexed *index.Run) (guards []*messages.Guard) {
	run := conflict.Of(indexed)
	for _, g := range guardsOf(run, run.Meetings(r.sideMatcher()), "") {
		if !g.counts(r.comesAsReported(g.race)) {
			continue
		}
		if g.Kind == Ordered {
			g.Text = orderingOf(run, g.meeting)
		}
		guards = append(guards, g.Guard)
	}
	return guards
}

// sideMatcher returns a test of accesses that remembers its answers. A side that is marked by now still counts.
func (r *Reported) sideMatcher() func(side int, a conflict.Access) bool {
	type site struct {
		side  int
		pc    trace.PC
		flags trace.Flags
	}
	known := map[site]bool{}
	return func(side int, a conflict.Access) bool {
		key := site{side, a.PC, a.Flags}
		is, seen := known[key]
		if !seen {
			is = r.is(side, r.sites.Frames(uint32(a.PC)), a.Writes(), r.Sides[side].Marked, a.Size)
			known[key] = is
		}
		return is
	}
}
