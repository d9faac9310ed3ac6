package corpus

import (
	"cmp"

	"github.com/fsrace/fsrace/corpus/internal/evolve"
	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/messages"
)

type (
	// An Evolution chooses the exploring runs of a campaign.
	Evolution = evolve.Evolution
	// Limits are how many fruitless tries in a row end each of the three nested loops.
	Limits = evolve.Limits
	// A Feature is a part of the fuzzer that can be left out, to see what it is worth.
	Feature = evolve.Feature
)

// Features lists all that a Policy can do without. The first three are the paper's ablations.
func Features() []Feature {
	return []Feature{evolve.Alias, evolve.Delay, evolve.Merging, evolve.Directed, evolve.Bandit}
}

// PaperLimits returns the limits that the paper used.
func PaperLimits() Limits { return Limits{Repeat: 5, Modify: 10, Extend: 10} }

const (
	defaultThreads = 3
	// MaxThreads is the most that a program can have.
	MaxThreads = prog.MaxThreads
)

// A Policy says how programs evolve. Its zero value is the whole fuzzer, with
// three threads and the paper's limits.
type Policy struct {
	Target  Target
	Threads int
	Limits  Limits
	Without []Feature
	Focus   func(*messages.SiteStat) bool // if set, half of the runs aim at the sites that it accepts
}

// NewEvolution returns an Evolution with no seeds.
func NewEvolution(p Policy) (*Evolution, error) {
	target, err := p.Target.resolve()
	if err != nil {
		return nil, err
	}
	threads := min(cmp.Or(p.Threads, defaultThreads), MaxThreads)
	return evolve.New(evolve.Policy{Target: target, Threads: threads, Limits: cmp.Or(p.Limits, PaperLimits()), Without: p.Without, Focus: p.Focus}), nil
}
