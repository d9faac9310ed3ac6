package finding_test

import (
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages"
)

func TestEachKindOfEvidenceHasAMeaning(t *testing.T) {
	for _, kind := range finding.EvidenceKinds() {
		if finding.Meaning(kind) == "" {
			t.Errorf("%q has none", kind)
		}
	}
}

func TestAnEntrySaysWhatGivesItItsRank(t *testing.T) {
	race := func(kinds ...string) *messages.Finding {
		f := &messages.Finding{Kind: messages.KindDataRace, Confirmed: true}
		for _, kind := range kinds {
			f.Evidence = finding.AddEvidence(f.Evidence, kind, "")
		}
		return f
	}
	lost := &messages.Finding{Kind: messages.KindDataLoss, Confirmed: true, Breach: &messages.Breach{Text: "a is gone"}}
	for want, entry := range map[string]finding.Entry{
		"a is gone":         {Finding: lost},
		"warned":            {Finding: &messages.Finding{Kind: messages.KindCrash, Confirmed: true, Title: "WARNING: at"}},
		"only predicted":    {Finding: &messages.Finding{Kind: messages.KindUseAfterFree}},
		"changed meanwhile": {Finding: race(finding.Pointer, finding.LostUpdate)},
		"statistic":         {Finding: race(finding.LostUpdate, finding.Statistic)},
		"verdict is bug":    {Finding: race(finding.Pointer), Triage: &messages.Triage{Verdict: "bug"}},
		"Nothing was seen":  {Finding: race()},
	} {
		if got := entry.Why(); !strings.Contains(got, want) {
			t.Errorf("got %q, which lacks %q", got, want)
		}
	}
}
