package bench_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/bench"
)

func TestTables(t *testing.T) {
	round := bench.Round{
		Seed: 1, Ours: bench.Score{Pairs: 9, Fields: 7}, Theirs: bench.Score{Pairs: 3, Fields: 2}, Shown: 4,
		CaughtUp: -1, Missed: []string{"f / g"}, Reasons: map[string]string{"f / g": "why"},
		Known: []bench.KnownTime{{Name: "B1", Ours: 1.5, Theirs: -1}},
	}
	for name, c := range map[string]struct{ lines, want []string }{
		"ablations": {
			bench.AblationTable([]bench.Ablation{{Without: "locks", Races: 30, Removed: 20}}),
			[]string{"locks\t30\t20"},
		},
		"costs": {
			bench.CostTable([]bench.Cost{
				{Measure: "reset", Value: 1, Unit: "ms"},
				{Measure: "memory", Value: 1234.5678, Unit: "MB"},
				{Measure: "reset", Value: 2.469, Unit: "ms"},
			}),
			[]string{"reset\t1.73 (1-2.47)\tms", "memory\t1235 (1235-1235)\tMB"},
		},
		"speeds": {
			bench.SpeedTable([]bench.Speed{
				{This: bench.Pace{Runs: 6, Orders: 9, Bytes: 1e4}, Other: bench.Pace{Runs: 2, Bytes: 2e4}},
				{This: bench.Pace{Runs: 4, Orders: 9, Bytes: 1e4}, Other: bench.Pace{Runs: 2, Bytes: 2e4}},
			}),
			[]string{
				"runs a second\t5 (4-6)\t2 (2-2)\t2.5 (2-3)",
				"forced orders a second\t9 (9-9)\t0 (0-0)\t-",
				"stored MB an hour\t36 (36-36)\t72 (72-72)\t0.5 (0.5-0.5)",
			},
		},
		"yields": {
			bench.YieldTable([]bench.Yield{
				{Without: "alias", Runs: 1, Blocks: 2, Branches: 3, Aliases: 4, Confirmed: 5, Collided: 6, Harmful: 7},
				{Without: "alias", Runs: 3, Blocks: 2, Branches: 3, Aliases: 4, Confirmed: 5, Collided: 6, Harmful: 7},
			}),
			[]string{"alias\t2 (1-3)\t2 (2-2)\t3 (3-3)\t4 (4-4)\t5 (5-5)\t6 (6-6)\t7 (7-7)"},
		},
		"rounds": {
			bench.RoundTable([]bench.Round{round}),
			[]string{
				"1\t9\t3\t4\t7\t2\t1\tnever\t0 of 0\t0 of 0\t0 of 0",
				"missed with seed 1: f / g: why",
				"B1 with seed 1: fsrace 1.5 s, KCSAN never",
			},
		},
	} {
		header, rows := c.lines[0], c.lines[1:]
		if !slices.Equal(rows, c.want) || strings.Count(header, "\t") != strings.Count(rows[0], "\t") {
			t.Errorf("%s: got %q", name, c.lines)
		}
	}
}
