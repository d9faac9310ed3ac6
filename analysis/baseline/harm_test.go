package baseline_test

import (
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/baseline"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/messages"
)

func TestHarmThatIsOnlyPredictedIsLeftOut(t *testing.T) {
	var b baseline.Baseline
	triages := map[string]*messages.Triage{"happened": nil, "guessed": nil, "judged": {Verdict: "bug"}}
	for title, triage := range triages {
		f := fixture.Crash(title)
		f.Kind, f.Confirmed = messages.KindUseAfterFree, title == "happened"
		b.Add(finding.Entry{Finding: f, Triage: triage}, nil)
	}
	var text strings.Builder
	if err := b.Write(&text); err != nil {
		t.Fatal(err)
	}
	if got := text.String(); strings.Count(got, "use-after-free test ") != 1 || !strings.Contains(got, "happened") {
		t.Errorf("got\n%s", got)
	}
}

func TestAKnownHangCoversTheDeadlockInItsFunctions(t *testing.T) {
	var b baseline.Baseline
	if err := b.Read("baseline", strings.NewReader("crash test hang in a / b\nbuild older\n")); err != nil {
		t.Fatal(err)
	}
	for title, want := range map[string]verdict.Blame{"deadlock in a / b": verdict.Old, "deadlock in a": verdict.New} {
		f := fixture.Crash(title)
		f.Kind = messages.KindDeadlock
		if got := b.Blame(finding.Entry{Finding: f, Campaign: &messages.Campaign{}}, nil, nil); got != want {
			t.Errorf("%s is %s", title, got)
		}
	}
}
