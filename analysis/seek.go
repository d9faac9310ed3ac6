package analysis

import (
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/internal/detect"
	"github.com/fsrace/fsrace/analysis/internal/explain"
	"github.com/fsrace/fsrace/analysis/internal/scene"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// QuarryAt describes a race by its two sites, for the kernel build that it was found in.
func QuarryAt(race *messages.Race) *messages.Quarry {
	q := QuarryOf(race, &messages.SiteTable{})
	q.Sides[0].Pc, q.Sides[1].Pc = race.First.Pc, race.Second.Pc
	return q
}

// QuarryOf describes a race by its source, for any kernel. The site table is that of its own.
func QuarryOf(race *messages.Race, sites *messages.SiteTable) *messages.Quarry {
	q := &messages.Quarry{Race: race.Id, Field: race.Field, HiddenBy: race.HiddenBy}
	for _, side := range []*messages.Side{race.First, race.Second} {
		q.Sides = append(q.Sides, &messages.QuarrySide{
			Function: side.Function(), Writes: side.Writes(), Text: messages.SourceFrame(side.Stack).Code(),
			KnownLines: sites.LinesOf(side.Function()), Call: callName(race.Program, side.Context.Call),
		})
	}
	return q
}

// callName is empty for the background.
func callName(program *messages.Program, call *uint32) string {
	switch {
	case call == nil:
		return ""
	case int(*call) < len(program.GetCalls()):
		return program.Calls[*call].Name
	default:
		return "mount or unmount"
	}
}

// A seeker knows a quarry's sides in one run.
type seeker struct {
	*scene.Run
	quarry *messages.Quarry
	lines  [2]map[trace.PC]kinship
}

// A kinship is what a site's source line has to do with a side's.
type kinship int

const (
	unrelated kinship = iota + 1
	unchanged
	rewritten // the function did not have this line before, so it may be what became of the side's
)

func (s *seeker) kinship(side int, pc trace.PC) kinship {
	if s.lines[side][pc] != 0 {
		return s.lines[side][pc]
	}
	wanted, k := s.quarry.Sides[side], unrelated
	if wanted.Pc == uint32(pc) {
		k = unchanged
	} else if wanted.Pc == 0 && s.Sites.Function(uint32(pc)) == wanted.Function {
		if text := messages.SourceFrame(s.Sites.Frames(uint32(pc))).Code(); text == wanted.Text {
			k = unchanged
		} else if !slices.Contains(wanted.KnownLines, text) {
			k = rewritten
		}
	}
	s.lines[side][pc] = k
	return k
}

func (s *seeker) isOfSide(side int, a scene.Access) bool {
	k, kind := s.kinship(side, a.PC), trace.Read
	if s.quarry.Sides[side].Writes {
		kind = trace.Write
	}
	return k != unrelated && a.Flags.Has(kind) && (k == unchanged || s.Field(a.Seq).Name == s.quarry.Field)
}

func (s *seeker) isQuarry(sc scene.Scene) bool {
	return s.isOfSide(0, sc.A) && s.isOfSide(1, sc.B) || s.isOfSide(1, sc.A) && s.isOfSide(0, sc.B)
}

// marking says how the kernel now tolerates two accesses, if it does so in a way that it did not before.
func (s *seeker) marking(sc scene.Scene) string {
	switch {
	case (sc.A.Flags & sc.B.Flags).Has(trace.Marked):
		return "both accesses are marked"
	case (sc.A.Flags | sc.B.Flags).Has(trace.InDataRace) && s.quarry.HiddenBy != "data_race":
		return "an access is marked with data_race()"
	default:
		return ""
	}
}

// Seek is that of an Examination.
func (c *Checker) Seek(t trace.Trace, program *messages.Program, q *messages.Quarry) *messages.Sighting {
	return c.Examine(t).Seek(program, q)
}

// Seek says what became of a race in this run of a program.
func (e *Examination) Seek(program *messages.Program, q *messages.Quarry) *messages.Sighting {
	c := e.checker
	s := &seeker{Run: e.run, quarry: q, lines: [2]map[trace.PC]kinship{{}, {}}}
	sighting := &messages.Sighting{Reached: make([]bool, 2)}
	if sighting.Collision = c.firstRace(s, s.Collisions()); sighting.Collision != nil {
		sighting.Reached = []bool{true, true}
		return sighting
	}
	// While the side's own line is in the function, no other can stand for it.
	stays := [2]bool{c.hasLine(q.Sides[0]), c.hasLine(q.Sides[1])}
	meetings := s.Meetings(func(side int, a scene.Access) bool {
		is := s.isOfSide(side, a)
		sighting.Reached[side] = sighting.Reached[side] || is && (!stays[side] || s.kinship(side, a.PC) == unchanged)
		return is
	})
	if sighting.Lead = c.firstRace(s, s.Predict(0)); sighting.Lead != nil {
		sighting.Predicted = true
		return sighting
	}
	if !slices.Contains(sighting.Reached, false) {
		c.judge(s, meetings, program, sighting)
	}
	return sighting
}

func (c *Checker) hasLine(side *messages.QuarrySide) bool {
	if side.Pc != 0 {
		return true
	}
	if c.lines[side.Function] == nil {
		c.lines[side.Function] = c.kernel.Sites.LinesOf(side.Function)
	}
	return slices.Contains(c.lines[side.Function], side.Text)
}

// firstRace describes the most telling of some pairs that is the quarry. In another
// kernel, so is a shown race of its two functions on its field: a fix has to cover every line.
func (c *Checker) firstRace(s *seeker, pairs []detect.Pair) *messages.Race {
	var cases []explain.Case
	for _, pair := range pairs {
		sc := s.Scene(pair)
		if functions := []string{s.quarry.Sides[0].Function, s.quarry.Sides[1].Function}; !slices.Contains(functions, sc.A.Function()) || !slices.Contains(functions, sc.B.Function()) {
			continue
		}
		race := c.identify(sc)
		tolerated := s.marking(sc) != "" || sc.Validated && s.quarry.HiddenBy != race.HiddenBy
		if s.isQuarry(sc) && !tolerated || s.quarry.Sides[0].Pc == 0 && race.Id == s.quarry.Race && race.HiddenBy == "" {
			cases = append(cases, explain.Case{Scene: sc, Race: race})
		}
	}
	if len(cases) == 0 {
		return nil
	}
	best := slices.MinFunc(cases, func(a, b explain.Case) int { return Compare(a.Race, b.Race) })
	explain.Describe(s.Run, []explain.Case{best})
	return withMarking(best.Race)
}

// describe returns each meeting as the race that it would be, with its stacks and its locks.
func (c *Checker) describe(run *scene.Run, meetings []scene.Meeting) []explain.Case {
	cases := make([]explain.Case, len(meetings))
	for i, m := range meetings {
		cases[i] = explain.Case{Scene: m.Scene, Race: c.identify(m.Scene)}
	}
	explain.Describe(run, cases)
	return cases
}

// judge says what kept the two sides apart each time that they met. It counts only
// meetings of the calls that raced before, since others may always have had a lock.
func (c *Checker) judge(s *seeker, meetings []scene.Meeting, program *messages.Program, sighting *messages.Sighting) {
	cases := c.describe(s.Run, meetings)
	wanted := slices.Sorted(slices.Values([]string{s.quarry.Sides[0].Call, s.quarry.Sides[1].Call}))
	for i, m := range meetings {
		race := cases[i].Race
		calls := slices.Sorted(slices.Values([]string{callName(program, race.First.Context.Call), callName(program, race.Second.Context.Call)}))
		switch marking, asBefore := s.marking(m.Scene), slices.Equal(calls, wanted); {
		case marking != "": // in whichever call
			sighting.Guards = append(sighting.Guards, &messages.Guard{Kind: "marked", Text: marking})
		case m.Excluded && s.quarry.HiddenBy != "sequence-count":
			if asBefore {
				sighting.Guards = append(sighting.Guards, &messages.Guard{Kind: "locked", Text: exclusion(race)})
			}
		case asBefore:
			sighting.Lead = race
			sighting.Guards = append(sighting.Guards, &messages.Guard{Kind: "ordered", Text: "one access always came after the other, however long that was held"})
		case sighting.Lead == nil:
			sighting.Lead = race
		}
	}
}

func exclusion(race *messages.Race) string {
	var common []string
	for _, lock := range race.First.Locks {
		if slices.ContainsFunc(race.Second.Locks, func(other *messages.HeldLock) bool { return other.Name == lock.Name && (!other.Shared || !lock.Shared) }) {
			common = append(common, lock.Name)
		}
	}
	if len(common) == 0 {
		return "both accesses are on one processor, and neither can displace the other"
	}
	return "both sides hold " + strings.Join(slices.Compact(common), " and ")
}
