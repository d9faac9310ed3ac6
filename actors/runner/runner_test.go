package runner_test

import (
	"errors"
	"testing"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/runner"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/vmhost"
)

func TestATraceThatMakesNoSenseIsNotIndexed(t *testing.T) {
	const (
		complete, corrupt = messages.Outcome_OUTCOME_COMPLETE, messages.Outcome_OUTCOME_CORRUPT
		crashed           = messages.Outcome_OUTCOME_CRASHED
	)
	whole, damaged := actortest.RacyTrace(), actortest.RacyTrace()
	damaged[3].Kind = 0
	for name, c := range map[string]struct {
		records       trace.Trace
		outcome, want messages.Outcome
		indexed       int
	}{
		"whole":               {whole, complete, complete, len(whole)},
		"damaged":             {damaged, complete, corrupt, 0},
		"short":               {whole[:3], complete, corrupt, 0},
		"missing":             {nil, complete, corrupt, 0},
		"damaged, of a crash": {damaged, crashed, crashed, 0},
	} {
		finished := actortest.Finished(1, whole)
		finished.Outcome = c.outcome
		run := runner.Index(index.NewKernel("ext4", actortest.Sites()), finished, c.records)
		if run.Outcome != c.want || finished.Outcome != c.want || len(run.Trace) != c.indexed {
			t.Errorf("%s: it is %v, with %d records", name, run.Outcome, len(run.Trace))
		}
	}
}

func TestAProgramThatCannotRunNeedsNoVMToBeRefused(t *testing.T) {
	request := &messages.RunRequested{Program: &messages.Program{Calls: []*messages.Call{{Name: "no such call"}}}}
	if _, _, err := runner.Run(t.Context(), nil, request); !errors.Is(err, vmhost.ErrBadRun) {
		t.Errorf("got %v", err)
	}
}
