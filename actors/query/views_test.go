package query_test

import (
	"fmt"
	"testing"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages"
)

func TestTheViewOfRacesHasTheRunThatAReportShows(t *testing.T) {
	var variants []*messages.Finding
	for run, evidence := range []string{"pointer", "lost-update", "needs-marking"} {
		r := actortest.Race("variants", 1, true)
		r.RunId, r.Lines, r.Evidence = uint64(run), fmt.Sprint(run), []*messages.Evidence{{Kind: evidence}}
		variants = append(variants, r.AsFinding())
	}
	campaign, store := start(t, variants...), actortest.Store()
	actortest.Check(t, query.RefreshViews(t.Context(), store, nil))
	actortest.Expect(t, store, "SELECT run_id, evidence[1] FROM races WHERE campaign = '"+campaign.Id+"'",
		"1\tlost-update")
}

func TestTheViewOfFindingsHasEveryKindWithItsVerdict(t *testing.T) {
	campaign, store := start(t, everyKind("view")...), actortest.Store()
	give(t, read(t, campaign), "view-crash", finding.Benign)
	give(t, read(t, campaign), "view-leak", "bug")
	actortest.Check(t, query.RefreshViews(t.Context(), store, nil))
	actortest.Expect(t, store,
		"SELECT id, kind, status, triage, hidden_by != '' FROM findings WHERE campaign = '"+campaign.Id+"' ORDER BY id",
		"view-crash\tcrash\tconfirmed\tbenign\t1\n"+
			"view-hidden\tdata-race\tconfirmed\t\t1\n"+
			"view-leak\tleak\tconfirmed\tbug\t0\n"+
			"view-predicted\tdata-race\tpredicted\t\t0\n"+
			"view-race\tdata-race\tconfirmed\t\t0")
}
