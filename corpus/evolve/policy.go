package evolve

import (
	"slices"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
)

const defaultThreads = 3

// A Policy says how programs evolve. Its zero value is the whole fuzzer, with the paper's limits.
type Policy struct {
	Target    corpus.Target
	Threads   int // the most that a program has; if 0, three, and as many as an intrusion can use
	Limits    Limits
	Without   []Feature
	Focus     func(*messages.SiteStat) bool // if set, half of the runs aim at the sites that it accepts
	FocusCode []uint32                      // as a request has it; gaps there go first
}

// Intrudes reports whether a campaign has scouts and intrusions.
func (p Policy) Intrudes() bool { return p.has(Intrusion, Delay) }

func (p Policy) has(features ...Feature) bool {
	return !slices.ContainsFunc(features, func(f Feature) bool { return slices.Contains(p.Without, f) })
}

// Limits are how many fruitless tries in a row end each of the three nested loops.
type Limits struct{ Repeat, Modify, Extend int }

// PaperLimits returns the limits that the paper used.
func PaperLimits() Limits { return Limits{Repeat: 5, Modify: 10, Extend: 10} }

// A Feature is a part of the fuzzer that can be left out, to see what it is worth.
type Feature string

// The first three are the paper's ablations.
const (
	Alias     Feature = "alias"      // alias coverage makes a run fruitful
	Delay     Feature = "delays"     // exploring runs are delayed, at random or by direction
	Merging   Feature = "merging"    // seeds are merged, at random or in pairs
	Directed  Feature = "directed"   // reversals, overtakes and pairs
	Bandit    Feature = "bandit"     // moves are chosen by their yield, and not in the loops' strict order
	Intrusion Feature = "intrusions" // calls are parked and intruded upon; without it, a campaign is after data races
)

// Features lists all that a Policy can do without.
func Features() []Feature { return []Feature{Alias, Delay, Merging, Directed, Bandit, Intrusion} }
