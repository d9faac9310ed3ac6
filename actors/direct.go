package actors

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/vmhost"
)

// What follows uses one VM directly, and stores nothing.

func traceOf(ctx context.Context, vm *vmhost.VM, program *messages.Program, schedule *messages.Schedule) (t trace.Trace, valid bool, err error) {
	instructions, err := corpus.Flatten(program)
	if err != nil {
		return nil, false, err
	}
	result, err := vm.Run(ctx, instructions, schedule)
	return result.Trace, err == nil && result.Trace.Validate() == nil, err
}

// Replay runs a confirmed race's program under its schedule, and counts the runs
// in which its two accesses collide.
func Replay(ctx context.Context, vm *vmhost.VM, race *messages.Race, times int) (hits int, err error) {
	for range times {
		t, valid, err := traceOf(ctx, vm, race.Program, race.Schedule)
		if err != nil {
			return hits, err
		}
		if valid && analysis.Collides(t, &messages.Hold{Pc: race.First.Pc, Partner: race.Second.Pc}) {
			hits++
		}
	}
	return hits, nil
}

// An Ablation counts the distinct races that a predictor finds without a part of its knowledge.
type Ablation struct {
	Without string
	Races   int
}

// Ablate runs some random programs, and gives their traces to every ablated predictor.
func Ablate(ctx context.Context, vm *vmhost.VM, checker *analysis.Checker, runs int, seed uint64, progress func(string)) (rows []Ablation, err error) {
	ablations, random := analysis.Ablations(), rand.New(rand.NewPCG(seed, 0))
	type sighting struct{ without, race string }
	seen := map[sighting]bool{}
	for _, ablation := range ablations {
		rows = append(rows, Ablation{Without: ablation.Without})
	}
	for run := range runs {
		progress(fmt.Sprintf("checking: run %d of %d", run+1, runs))
		t, valid, err := traceOf(ctx, vm, new(corpus.Corpus).Next(random), corpus.Delays(random))
		if err == nil && !valid {
			err = fmt.Errorf("run %d left a corrupt trace: try another --seed", run+1)
		}
		if err != nil {
			return nil, err
		}
		for i, ablation := range ablations {
			for _, race := range checker.Predict(t, ablation) {
				if s := (sighting{ablation.Without, race.Id}); !seen[s] {
					seen[s] = true
					rows[i].Races++
				}
			}
		}
	}
	return rows, nil
}
