package bench

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/actors/runner"
	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
)

// An Ablation counts the distinct races that the predictor finds without a part of its knowledge.
type Ablation struct {
	FS      string `json:"fs"`
	Without string `json:"without"`
	Races   int    `json:"races"`
	Removed int    `json:"removed"` // by that part
}

// Ablate runs some random programs, and gives their traces to every ablated predictor.
func Ablate(ctx context.Context, env *jobs.Env, o jobs.Options) (rows []Ablation, err error) {
	fs, err := vmhost.Builtin().Find(o.FS, vmhost.DefaultProfile)
	if err != nil {
		return nil, err
	}
	guest, err := env.Build(ctx, o.Kernel, fs)
	if err != nil {
		return nil, err
	}
	session, err := runner.Start(ctx, guest, fs)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	predicted, err := predictAll(ctx, session, o, env.Progress)
	for i, ablation := range race.Ablations() {
		races := len(predicted[i])
		rows = append(rows, Ablation{fs.Name, ablation.Without, races, races - len(predicted[0])})
	}
	return rows, err
}

// predictAll returns the ids of the races, for each ablation.
func predictAll(
	ctx context.Context, session *runner.Session, o jobs.Options, progress jobs.Progress,
) ([]map[string]bool, error) {
	ablations, random := race.Ablations(), rand.New(rand.NewPCG(o.Seed, 0))
	predicted := make([]map[string]bool, len(ablations))
	for i := range predicted {
		predicted[i] = map[string]bool{}
	}
	programs, err := evolve.New(evolve.Policy{})
	if err != nil {
		return predicted, err
	}
	for n := range o.Runs {
		progress.Update(fmt.Sprintf("checking: run %d of %d", n+1, o.Runs))
		run, err := session.Run(ctx, programs.Next(random, 0))
		if err != nil {
			return predicted, err
		}
		if run.Outcome == messages.Outcome_OUTCOME_CORRUPT {
			return predicted, fmt.Errorf("run %d left a corrupt trace: try another --seed", n+1)
		}
		for i, ablation := range ablations {
			for _, r := range ablation.Predict(run) {
				predicted[i][r.Id] = true
			}
		}
	}
	return predicted, nil
}

// AblationTable lays out the rows of Ablate.
func AblationTable(rows []Ablation) []string {
	lines := []string{"WITHOUT\tRACES PREDICTED\tOF WHICH IT REMOVES"}
	for _, r := range rows {
		lines = append(lines, fmt.Sprintf("%s\t%d\t%d", r.Without, r.Races, r.Removed))
	}
	return lines
}
