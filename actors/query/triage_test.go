package query_test

import (
	"cmp"
	"errors"
	"testing"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis/finding"
)

func request(f *query.Findings, id, verdict string) query.TriageRequest {
	return query.TriageRequest{States: []query.TriageState{actortest.Must(f.TriageState(id))}, Verdict: verdict}
}

func give(t *testing.T, f *query.Findings, id, verdict string) {
	t.Helper()
	actortest.Check(t, f.Triage(t.Context(), request(f, id, verdict)))
}

func TestAVerdictOnAnyKindIsKeptOnceAndCanBeTakenBack(t *testing.T) {
	prefix := actortest.NewCampaign().Id
	campaign := start(t, everyKind(prefix)...)
	for _, id := range []string{prefix + "-crash", prefix + "-leak", prefix + "-race"} {
		for _, c := range []struct {
			verdict string
			shown   bool
			history int
		}{{finding.Benign, false, 1}, {finding.Benign, false, 1}, {"bug", true, 2}, {finding.NoVerdict, true, 3}} {
			give(t, read(t, campaign), id, c.verdict)
			f := read(t, campaign)
			entry := actortest.Must(f.Find(id))
			state := f.TriageStateOf(entry)
			standing := cmp.Or(state.Standing.GetVerdict(), finding.NoVerdict)
			if entry.Shown() != c.shown || standing != c.verdict || len(state.History) != c.history {
				t.Errorf("%s as %s: shown: %t, with %v", id, c.verdict, entry.Shown(), state.History)
			}
		}
	}
}

func TestAVerdictDoesNotReplaceOneThatItsAuthorHasNotSeen(t *testing.T) {
	id := actortest.NewCampaign().Id
	f := read(t, start(t, actortest.Crash(id)))
	give(t, f, id, "bug")
	if err := f.Triage(t.Context(), request(f, id, finding.Benign)); !errors.Is(err, query.ErrStale) {
		t.Errorf("got %v", err)
	}
}
