// Package analysis finds the races in a trace, sorts them, plans their
// confirmation, and writes their reports.
package analysis

import (
	"cmp"
	"slices"

	"github.com/fsrace/fsrace/analysis/internal/explain"
	"github.com/fsrace/fsrace/analysis/internal/scene"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// maxRaces bounds the work and the size of one answer. Later runs report the rest.
const maxRaces = 200

// A Checker checks the traces of one kernel and file system, one at a time.
type Checker struct {
	fs      string
	kernel  *scene.Kernel
	touched map[uint32]int      // by site: the fewest locks that Touches has seen it under
	offered map[direction]int   // how often Reversals has returned each
	lines   map[string][]string // of the functions that Seek has looked into
	ids     map[[3]string]ids   // by two functions and a field
}

type ids struct{ race, finding string }

// NewChecker returns a Checker that has seen no trace.
func NewChecker(fs string, sites *messages.SiteTable) *Checker {
	return &Checker{fs, scene.NewKernel(sites), map[uint32]int{}, map[direction]int{}, map[string][]string{}, map[[3]string]ids{}}
}

// Check is Races, for a trace of which nothing else is asked.
func (c *Checker) Check(t trace.Trace, wanted func(*messages.Race) bool) []*messages.Race {
	return c.Examine(t).Races(wanted)
}

// An Examination is one valid trace, indexed once for all that is asked of it.
type Examination struct {
	checker *Checker
	run     *scene.Run
	found   []explain.Case
}

// Examine indexes a valid trace.
func (c *Checker) Examine(t trace.Trace) *Examination {
	return &Examination{checker: c, run: c.kernel.Run(t)}
}

// cases returns the pairs that collided, and then those that are predicted, the easiest first.
func (e *Examination) cases() []explain.Case {
	if e.found == nil {
		pairs := append(e.run.Collisions(), e.run.Predict(0)...)
		e.found = make([]explain.Case, 0, len(pairs))
		for _, pair := range pairs {
			s := e.run.Scene(pair)
			e.found = append(e.found, explain.Case{Scene: s, Race: e.checker.identify(s)})
		}
	}
	return e.found
}

// Races returns those that collided, and those that the trace predicts. Each race
// is offered to wanted before it is described, which costs more than finding it.
func (e *Examination) Races(wanted func(*messages.Race) bool) (races []*messages.Race) {
	cases := slices.Clone(e.cases())
	slices.SortStableFunc(cases, func(a, b explain.Case) int { return Compare(a.Race, b.Race) })
	seen := map[Variant]bool{}
	cases = slices.DeleteFunc(cases, func(c explain.Case) bool {
		repeated := seen[VariantOf(c.Race)]
		seen[VariantOf(c.Race)] = true
		return repeated || !wanted(c.Race)
	})
	cases = cases[:min(len(cases), maxRaces)]
	explain.Describe(e.run, cases)
	for _, c := range cases {
		races = append(races, withMarking(c.Race))
	}
	return races
}

func (c *Checker) identify(s scene.Scene) *messages.Race {
	a, b := s.A.Function(), s.B.Function()
	race := &messages.Race{
		Fs: c.fs, Functions: []string{min(a, b), max(a, b)}, Field: s.Field().Name,
		HiddenBy: s.HiddenBy(), Confirmed: s.Collided(), BothWrite: s.BothWrite(), Lines: s.Lines(),
	}
	race.Id, race.Finding = c.idsOf(race.Functions[0], race.Functions[1], race.Field)
	if s.Collided() {
		race.Evidence = s.Evidence()
	}
	return race
}

func (c *Checker) idsOf(a, b, field string) (race, finding string) {
	known, found := c.ids[[3]string{a, b, field}]
	if !found {
		known.race = messages.ID(c.fs, a, b, field)
		if known.finding = known.race; field != "" {
			known.finding = messages.ID(c.fs, field)
		}
		c.ids[[3]string{a, b, field}] = known
	}
	return known.race, known.finding
}

func addEvidence(race *messages.Race, kind, text string) {
	race.Evidence = scene.Sort(append(race.Evidence, &messages.Evidence{Kind: kind, Text: text}))
}

// withMarking adds the one piece of evidence that takes the sides' locks.
func withMarking(race *messages.Race) *messages.Race {
	writer, reader := race.First, race.Second
	if !writer.Writes() {
		writer, reader = reader, writer
	}
	if !race.Confirmed || race.BothWrite || trace.Flags(writer.Flags|reader.Flags).Has(trace.Marked) {
		return race
	}
	for _, lock := range slices.Backward(writer.Locks) {
		if !lock.Shared && !reader.Holds(lock.Name) {
			addEvidence(race, scene.NeedsMarking, "the writer holds "+lock.Name+", and the reader takes a look without it")
			break
		}
	}
	return race
}

// A Variant is a race at two of its functions' source lines, as one rule hides it
// or as none does, and between two writes or with a read. A fix has to cover each
// line, and only some are hidden or can lose an update, so each is confirmed on its own.
type Variant struct {
	ID, HiddenBy string
	BothWrite    bool
	Lines        string
}

// VariantOf returns the variant that a race is.
func VariantOf(race *messages.Race) Variant {
	return Variant{race.Id, race.HiddenBy, race.BothWrite, race.Lines}
}

// Compare puts first the race that says more: confirmed before predicted, then
// shown before hidden, then by its evidence.
func Compare(a, b *messages.Race) int {
	return cmp.Or(prefer(a.Confirmed, b.Confirmed), prefer(a.HiddenBy == "", b.HiddenBy == ""), cmp.Compare(scene.Rank(a.Evidence), scene.Rank(b.Evidence)))
}

func prefer(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// Evidence returns the kind of evidence that a race is ranked by, or "".
func Evidence(race *messages.Race) string { return scene.Telling(race.Evidence) }
