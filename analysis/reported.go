package analysis

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/internal/kcsan"
	"github.com/fsrace/fsrace/analysis/internal/scene"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/textfile"
	"github.com/fsrace/fsrace/messages/trace"
)

// A KCSANReport is one race that KCSAN saw.
type KCSANReport = kcsan.Report

// A whole console log of a long test is smaller.
const maxLog = 64 << 20

// ParseKCSAN returns the reports in some text, which may have none.
func ParseKCSAN(text string) []KCSANReport { return kcsan.Parse(strings.Split(text, "\n")) }

// ReadKCSAN returns the reports in a file, of which there must be one.
func ReadKCSAN(name string, r io.Reader) ([]KCSANReport, error) {
	lines, err := textfile.LinesUpTo(name, r, maxLog)
	if err != nil {
		return nil, err
	}
	reports := kcsan.Parse(lines)
	if len(reports) == 0 {
		return nil, fmt.Errorf("%s holds no KCSAN report: give plain text with a line such as \"BUG: KCSAN: data-race in f / g\", and the two stacks after it", name)
	}
	return reports, nil
}

// A Reported is a race that KCSAN saw, as one of our kernels would show it. Offsets in functions
// differ from build to build, so it goes by the two functions and by what the accesses do.
type Reported struct {
	KCSANReport
	sites      *messages.SiteTable
	sameSource bool // so sizes and lines count too
}

// NewReported takes the kernel's site table and its release.
func NewReported(report KCSANReport, sites *messages.SiteTable, release string) *Reported {
	return &Reported{report, sites, report.Release == strings.TrimSuffix(release, "+")}
}

// Focus steers toward the two sides, and ends a campaign once they collide.
func (r *Reported) Focus() *Focus { return &Focus{sites: r.sites, reported: r} }

// Site reports whether the accesses of a site could be one side. None is of a side of unknown origin.
func (r *Reported) Site(side int, site *messages.SiteStat) bool {
	return r.Sides[side].Function() != "" && r.is(side, r.sites.Frames(site.Pc), site.Writes, site.Marked, 0)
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
	if s.Kind != "" && (writes != (s.Kind != "read") || marked != s.Marked) || r.sameSource && size != 0 && s.Size != 0 && size != s.Size {
		return false
	}
	if source := messages.SourceFrame(s.Stack); r.sameSource && source.Line != 0 {
		return slices.ContainsFunc(stack, func(f *messages.Frame) bool { return f.Location() == source.Location() }) && encloses(s, stack)
	}
	return encloses(s, stack)
}

// encloses allows for two compilers' choices of what to inline.
func encloses(s kcsan.Side, stack []*messages.Frame) bool {
	for _, frame := range stack {
		if frame.Function == s.Function() {
			return true
		}
		inlinedThere := slices.ContainsFunc(s.Stack, func(f *messages.Frame) bool { return f.Inlined && f.Function == frame.Function })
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
		return !slices.ContainsFunc(theirs[:min(1+nearest, len(theirs), len(outOfLine(s.Stack)))], func(caller *messages.Frame) bool {
			return !slices.ContainsFunc(s.Stack, func(f *messages.Frame) bool { return f.Function == caller.Function })
		})
	}
	return has(0, meeting.First) && has(1, meeting.Second) || has(1, meeting.First) && has(0, meeting.Second)
}

// Guards says what kept the two sides of a report apart, each time that they met in a valid trace.
func (c *Checker) Guards(t trace.Trace, r *Reported) (guards []*messages.Guard) {
	type site struct {
		side  int
		pc    trace.PC
		flags trace.Flags
	}
	run, known := c.kernel.Run(t), map[site]bool{}
	meetings := run.Meetings(func(side int, a scene.Access) bool {
		key := site{side, a.PC, a.Flags}
		is, seen := known[key]
		if !seen {
			is = r.is(side, r.sites.Frames(uint32(a.PC)), a.Writes(), r.Sides[side].Marked, a.Size) // a side that is marked by now still counts
			known[key] = is
		}
		return is
	})
	cases, orderings := c.describe(run, meetings), &orderings{Run: run}
	for i, m := range meetings {
		switch flags := m.A.Flags & m.B.Flags; {
		case flags.Has(trace.Marked) || (m.A.Flags | m.B.Flags).Has(trace.InDataRace):
			guards = append(guards, &messages.Guard{Kind: "marked", Text: "the accesses are marked"})
		case !r.comesAsReported(cases[i].Race): // other callers may always have had a lock
		case m.Excluded:
			guards = append(guards, &messages.Guard{Kind: "locked", Text: exclusion(cases[i].Race)})
		default:
			guards = append(guards, &messages.Guard{Kind: "ordered", Text: orderings.of(m)})
		}
	}
	return guards
}
