// Package race is the oracle of data races. It predicts them by locksets and happens-before,
// plans the holds that make their two accesses collide, and witnesses the collisions.
package race

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/oracle"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/conflict"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/explain"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// maxRaces bounds the work and the size of one answer. Later runs report the rest.
const maxRaces = 200

// Oracle finds data races.
type Oracle struct{}

// Kind is "data-race".
func (Oracle) Kind() string { return messages.KindDataRace }

// Witness returns the races whose two accesses collided.
func (Oracle) Witness(run *index.Run, wanted oracle.Filter) []*messages.Finding {
	return describeWanted(run, func(f *messages.Finding) bool { return f.Confirmed && wanted(f) })
}

// Predict returns the races that no lock and no ordering keeps from colliding, and that did not collide in the run.
func (Oracle) Predict(run *index.Run, wanted oracle.Filter) []*messages.Finding {
	return describeWanted(run, func(f *messages.Finding) bool { return !f.Confirmed && wanted(f) })
}

// Rules lists the reasons for which a race is hidden, in the order in which they are tried.
func Rules() (rules []finding.Rule) {
	for _, rule := range conflict.Rules {
		rules = append(rules, finding.Rule{Name: rule.Name, Reason: rule.Reason})
	}
	return rules
}

// casesOf returns the pairs that collided, and then those that are predicted, the easiest first.
var casesOf = index.PerRun(func(indexed *index.Run) (cases []explain.Case) {
	if indexed.Request.GetSchedule().GetInTurn() {
		return nil // no two calls overlap, and a brief hold could not make them
	}
	run := conflict.Of(indexed)
	for _, pair := range append(run.Collisions(), run.Predict(0)...) {
		cases = append(cases, identify(run, run.Conflict(pair)))
	}
	return cases
})

// variantsOf returns the most telling case of each variant, and those first.
var variantsOf = index.PerRun(func(run *index.Run) (distinct []explain.Case) {
	seen := map[finding.Variant]bool{}
	for _, c := range slices.SortedStableFunc(slices.Values(casesOf(run)), compareCases) {
		variant := finding.VariantOfRace(c.Race)
		if !seen[variant] {
			distinct = append(distinct, c)
		}
		seen[variant] = true
	}
	return distinct
})

func compareCases(a, b explain.Case) int { return finding.CompareAlike(a.Race, b.Race) }

func describeWanted(run *index.Run, wanted oracle.Filter) (findings []*messages.Finding) {
	var cases []explain.Case
	for _, c := range variantsOf(run) {
		if len(cases) < maxRaces && wanted(c.Race.AsFinding()) {
			cases = append(cases, c)
		}
	}
	// The run keeps its cases, so an earlier call may have described some.
	isDescribed := func(c explain.Case) bool { return c.Race.First != nil }
	describe(conflict.Of(run), slices.DeleteFunc(slices.Clone(cases), isDescribed))
	for _, c := range cases {
		findings = append(findings, c.Race.AsFinding())
	}
	return findings
}

// identify names and sorts a race, which costs far less than to describe it.
func identify(run *conflict.Run, c conflict.Conflict) explain.Case {
	a, b := c.A.Function(), c.B.Function()
	race := &messages.Race{
		Fs: run.FS, Functions: []string{min(a, b), max(a, b)}, Field: c.Field().Name,
		HiddenBy: c.HiddenBy(), Confirmed: c.Collided(), BothWrite: c.BothWrite(), Lines: c.Lines(),
	}
	setIDs(run.Kernel, race)
	if c.Collided() {
		race.Evidence = c.Evidence()
	}
	return explain.Case{Conflict: c, Race: race}
}

type ids struct{ race, group string }

// knownIDs spares most races two hashes. Its key is two functions and a field.
var knownIDs = index.PerKernel(func(*index.Kernel) map[[3]string]ids { return map[[3]string]ids{} })

func setIDs(k *index.Kernel, race *messages.Race) {
	key := [3]string{race.Functions[0], race.Functions[1], race.Field}
	known, found := knownIDs(k)[key]
	if !found {
		known.race = messages.ID(k.FS, key[0], key[1], race.Field)
		known.group = known.race
		if race.Field != "" {
			known.group = messages.ID(k.FS, race.Field)
		}
		knownIDs(k)[key] = known
	}
	race.Id, race.Finding = known.race, known.group
}

func describe(run *conflict.Run, cases []explain.Case) {
	explain.Describe(run, cases)
	for _, c := range cases {
		addNeedsMarking(c.Race)
	}
}

// addNeedsMarking adds the one piece of evidence that takes the sides' locks.
func addNeedsMarking(race *messages.Race) {
	writer, reader := race.First, race.Second
	if !writer.Writes() {
		writer, reader = reader, writer
	}
	if !race.Confirmed || race.BothWrite || trace.Flags(writer.Flags|reader.Flags).Has(trace.Marked) {
		return
	}
	for _, lock := range slices.Backward(writer.Locks) {
		if !lock.Shared && !reader.Holds(lock.Name) {
			text := "the writer holds " + lock.Name + ", and the reader takes a look without it"
			addEvidence(race, finding.NeedsMarking, text)
			return
		}
	}
}

func addEvidence(race *messages.Race, kind, text string) {
	race.Evidence = finding.AddEvidence(race.Evidence, kind, text)
}
