package checker_test

import (
	"slices"
	"testing"

	"github.com/fsrace/fsrace/actors/checker"
	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/messages"
)

func TestMain(m *testing.M) { actortest.Main(m) }

func newAnalyser() *checker.Analyser {
	return &checker.Analyser{Kernel: index.NewKernel("ext4", actortest.Sites()), Sweeps: true}
}

func explore(a *checker.Analyser, run uint64) *messages.RunAnalysed {
	finished := actortest.Finished(run, actortest.RacyTrace())
	finished.Request.Origin = messages.Origin_ORIGIN_GENERATE
	analysed, _ := a.Analyse(finished, actortest.RacyTrace())
	return analysed
}

func learn(k *checker.Knowledge, analysed *messages.RunAnalysed) {
	for _, event := range slices.Concat(k.Coverage.Decide(analysed), k.Findings.Decide(analysed)) {
		k.Coverage.Apply(event)
		k.Findings.Apply(event)
	}
}

func TestOnlyNewsIsReported(t *testing.T) {
	a := newAnalyser()
	first := explore(a, 1)
	if len(first.Races) != 1 || !slices.Equal(first.Races[0].Functions, []string{"get", "set"}) ||
		len(first.Coverage.Branches) == 0 || first.Accesses != 2 || first.Leads.NewRaces != 1 {
		t.Fatalf("the first run gives %v", first)
	}
	learn(&a.Own, first)
	second := explore(a, 2)
	if len(second.Races)+len(second.Coverage.Branches) > 0 || second.Leads.NewRaces > 0 {
		t.Errorf("the second gives %v", second)
	}
}

func TestWhatASiblingKnowsIsRecordedButIsNoLead(t *testing.T) {
	a := newAnalyser()
	learn(&a.Siblings, explore(a, 1))
	got := explore(a, 2)
	if len(got.Races) != 1 || len(got.Coverage.Branches) == 0 || got.Leads.NewRaces > 0 || len(got.Leads.Credits) > 0 {
		t.Errorf("got %v", got)
	}
}

func TestATrialThatCrashesNamesItsFailure(t *testing.T) {
	finished := actortest.Finished(5, actortest.RacyTrace())
	finished.Outcome, finished.Console = messages.Outcome_OUTCOME_CRASHED, "kernel BUG at fs/ext4/a.c:7!\n"
	finished.Request.Trial = &messages.Trial{Race: "r", CollisionRunId: 2, Hold: &messages.Hold{}}
	got, _ := newAnalyser().Analyse(finished, nil)
	if got.Crash.GetTitle() == "" || got.Trial.Failure != got.Crash.Title ||
		got.Trial.RunId != 5 || got.Trial.Collided {
		t.Errorf("got %v", got)
	}
}

func TestACheckerFollowsTheLedger(t *testing.T) {
	b, campaign := actortest.Store().Bus, actortest.NewCampaign()
	config := checker.Config{Campaign: campaign, Sites: actortest.Sites(), Own: checker.JournalsOf(b, campaign.Id)[0]}
	k := actortest.Must(config.NewChecker(t.Context()))
	check := func(run uint64) *messages.RunAnalysed {
		analysed, _, err := k.Check(t.Context(), actortest.Finished(run, actortest.RacyTrace()), actortest.RacyTrace())
		actortest.Check(t, err)
		return analysed
	}
	first := check(1)
	if len(first.Races) != 1 {
		t.Fatalf("the first run gives %v", first)
	}
	actortest.Record(t, b, campaign.Id, messages.LedgerJournal, first.Races[0].AsFinding().Event())
	if second := check(2); len(second.Races) > 0 {
		t.Errorf("the second gives %v", second)
	}
}

func TestARunWhoseTraceMakesNoSenseIsCorrupt(t *testing.T) {
	damaged := actortest.RacyTrace()
	damaged[1].Kind = 0
	got, _ := newAnalyser().Analyse(actortest.Finished(1, damaged), damaged)
	if got.Run.Outcome != messages.Outcome_OUTCOME_CORRUPT || len(got.Races) > 0 {
		t.Errorf("got %v", got)
	}
}
