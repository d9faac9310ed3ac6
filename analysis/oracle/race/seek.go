package race

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/conflict"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/detect"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/explain"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// Describe names a race's two sides by their source.
func (Oracle) Describe(found *messages.Finding, sites *messages.SiteTable) *messages.Quarry {
	race := found.Race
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
	*conflict.Run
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

func (s *seeker) isOfSide(side int, a conflict.Access) bool {
	k, kind := s.kinship(side, a.PC), trace.Read
	if s.quarry.Sides[side].Writes {
		kind = trace.Write
	}
	return k != unrelated && a.Flags.Has(kind) && (k == unchanged || s.Field(a.Seq).Name == s.quarry.Field)
}

func (s *seeker) isQuarry(c conflict.Conflict) bool {
	return s.isOfSide(0, c.A) && s.isOfSide(1, c.B) || s.isOfSide(1, c.A) && s.isOfSide(0, c.B)
}

// Seek looks for a collision, then for a prediction, and then for what keeps the two sides apart.
func (Oracle) Seek(run *index.Run, q *messages.Quarry) *messages.Sighting {
	s := &seeker{Run: conflict.Of(run), quarry: q, lines: [2]map[trace.PC]kinship{{}, {}}}
	if collision := s.firstRace(s.Collisions()); collision != nil {
		return &messages.Sighting{Collision: collision, Reached: []bool{true, true}}
	}
	meetings, reached := s.meetings()
	if lead := s.firstRace(s.Predict(0)); lead != nil {
		return &messages.Sighting{Lead: lead, Predicted: true, Reached: reached}
	}
	sighting := &messages.Sighting{Reached: reached}
	if !slices.Contains(reached, false) {
		sighting.Guards, sighting.Lead = s.guards(meetings)
	}
	return sighting
}

// meetings also reports, for each side, whether the run came to it.
func (s *seeker) meetings() (meetings []conflict.Meeting, reached []bool) {
	// While the side's own line is in the function, no other can stand for it.
	stays := [2]bool{s.hasLine(s.quarry.Sides[0]), s.hasLine(s.quarry.Sides[1])}
	reached = make([]bool, 2)
	meetings = s.Meetings(func(side int, a conflict.Access) bool {
		is := s.isOfSide(side, a)
		if is && (!stays[side] || s.kinship(side, a.PC) == unchanged) {
			reached[side] = true
		}
		return is
	})
	return meetings, reached
}

// linesOf has the lines of the functions that Seek has looked into.
var linesOf = index.PerKernel(func(*index.Kernel) map[string][]string { return map[string][]string{} })

func (s *seeker) hasLine(side *messages.QuarrySide) bool {
	if side.Pc != 0 {
		return true
	}
	lines := linesOf(s.Kernel)
	if lines[side.Function] == nil {
		lines[side.Function] = s.Sites.LinesOf(side.Function)
	}
	return slices.Contains(lines[side.Function], side.Text)
}

// firstRace describes the most telling of some pairs that is the quarry, or returns nil.
func (s *seeker) firstRace(pairs []detect.Pair) *messages.Race {
	functions := []string{s.quarry.Sides[0].Function, s.quarry.Sides[1].Function}
	var cases []explain.Case
	for _, pair := range pairs {
		c := s.Conflict(pair)
		if !slices.Contains(functions, c.A.Function()) || !slices.Contains(functions, c.B.Function()) {
			continue
		}
		if identified := identify(s.Run, c); s.counts(identified) {
			cases = append(cases, identified)
		}
	}
	if len(cases) == 0 {
		return nil
	}
	best := slices.MinFunc(cases, compareCases)
	describe(s.Run, []explain.Case{best})
	return best.Race
}

// counts also takes, in another kernel, a shown race of the quarry's two functions on its field at
// other lines: a fix has to cover every line.
func (s *seeker) counts(c explain.Case) bool {
	tolerated := marking(c.Conflict, s.quarry.HiddenBy) != "" || c.Validated && s.quarry.HiddenBy != c.Race.HiddenBy
	atOtherLines := s.quarry.Sides[0].Pc == 0 && c.Race.Id == s.quarry.Race && c.Race.HiddenBy == ""
	return s.isQuarry(c.Conflict) && !tolerated || atOtherLines
}

// guards says what kept the two sides apart each time that they met. Its lead is a
// meeting that was only ordered, which a hold may yet turn into a collision.
func (s *seeker) guards(meetings []conflict.Meeting) (guards []*messages.Guard, lead *messages.Race) {
	for _, g := range guardsOf(s.Run, meetings, s.quarry.HiddenBy) {
		asBefore := s.isInSameCalls(g.race)
		if g.counts(asBefore) {
			guards = append(guards, g.Guard)
		}
		if g.Kind == Ordered && (asBefore || lead == nil) {
			lead = g.race
		}
	}
	return guards, lead
}

func (s *seeker) isInSameCalls(race *messages.Race) bool {
	is := func(side *messages.Side, sought *messages.QuarrySide) bool {
		isMissing := func(caller string) bool {
			return !slices.ContainsFunc(side.Stack, func(f *messages.Frame) bool { return f.Function == caller })
		}
		return callName(s.Request.GetProgram(), side.Context.Call) == sought.Call &&
			!slices.ContainsFunc(sought.Callers, isMissing)
	}
	a, b := s.quarry.Sides[0], s.quarry.Sides[1]
	return is(race.First, a) && is(race.Second, b) || is(race.First, b) && is(race.Second, a)
}
