package query_test

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/lease"
	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages"
)

func TestMain(m *testing.M) { actortest.Main(m) }

// everyKind has ids that start with a prefix, since verdicts hold for the whole store.
func everyKind(prefix string) []*messages.Finding {
	hidden := actortest.Race(prefix+"-hidden", 1, true)
	hidden.HiddenBy = "same-value"
	telling := actortest.Race(prefix+"-race", 1, true)
	telling.Evidence = []*messages.Evidence{{Kind: finding.UseAfterFree}}
	return []*messages.Finding{
		actortest.Race(prefix+"-predicted", 1, false).AsFinding(), hidden.AsFinding(), telling.AsFinding(),
		actortest.Leak(prefix + "-leak"), actortest.Crash(prefix + "-crash"),
	}
}

func start(t *testing.T, findings ...*messages.Finding) *messages.Campaign {
	campaign := actortest.NewCampaign()
	actortest.Start(t, actortest.Store().Bus, campaign, findings...)
	return campaign
}

func read(t *testing.T, campaigns ...*messages.Campaign) *query.Findings {
	return actortest.Must(query.ReadFindings(t.Context(), actortest.Store(), nil, campaigns...))
}

// names leaves out the prefix of everyKind.
func names(entries []finding.Entry) string {
	var all []string
	for _, entry := range entries {
		_, name, _ := strings.Cut(entry.Id, "-")
		all = append(all, name)
	}
	return strings.Join(all, " ")
}

func TestHarmComesFirst(t *testing.T) {
	f := read(t, start(t, everyKind("rank")...))
	if all, shown := names(f.Entries), names(f.Shown()); all != "crash leak race hidden predicted" ||
		shown != "crash leak race" {
		t.Errorf("of %s, these are shown: %s", all, shown)
	}
	if got := query.TallyOf(f.Entries); got != (query.Tally{Shown: 1, Groups: 1, Predicted: 1, Hidden: 1}) {
		t.Errorf("the races are %+v", got)
	}
	for _, count := range f.RuleCounts() {
		if (count.Confirmed == 1) != (count.Rule == "same-value") || count.Predicted > 0 {
			t.Errorf("got %+v", count)
		}
	}
}

func TestTheReportOfHarmNamesItsOtherProfiles(t *testing.T) {
	var campaigns []*messages.Campaign
	for _, profile := range []string{"quota", "default", "default", "ext3"} {
		campaign := start(t, actortest.Leak("profiles"))
		campaign.Profile, campaigns = profile, append(campaigns, campaign)
	}
	f := read(t, campaigns...)
	r := actortest.Must(f.Report(t.Context(), f.Entries[0], ""))
	if got := r.Campaign.Profile + ": " + strings.Join(r.Profiles, " "); got != "quota: default ext3" {
		t.Errorf("got %s", got)
	}
}

func TestAPrefixNamesOneFindingOfAnyKind(t *testing.T) {
	f := read(t, start(t, everyKind("id")...))
	for prefix, want := range map[string]string{
		"id-c": "id-crash", "ID-L": "id-leak", "id-race": "id-race", "id-": "", "none": "", "": "",
	} {
		entry, err := f.Find(prefix)
		if entry.GetId() != want || errors.Is(err, query.ErrNoSuchID) != (want == "") {
			t.Errorf("%q names %q: %v", prefix, entry.GetId(), err)
		}
	}
}

func TestFilters(t *testing.T) {
	campaign := start(t, everyKind("filter")...)
	give(t, read(t, campaign), "filter-leak", finding.Benign)
	entries := read(t, campaign).Entries
	for want, filter := range map[string]query.Filter{
		"crash race":            {Status: "confirmed"},
		"predicted":             {Status: "predicted"},
		"leak hidden":           {Status: "hidden"},
		"leak":                  {Status: "confirmed", Verdict: finding.Benign},
		"race hidden predicted": {Kind: messages.KindDataRace},
		"crash":                 {Words: "bug TRIP a.c:7"},
		"":                      {FS: "xfs"},
		"hidden":                {Status: "confirmed", Rule: "same-value"},
	} {
		for _, part := range []*string{&filter.FS, &filter.Kind, &filter.Status, &filter.Verdict, &filter.Evidence, &filter.Rule} {
			*part = cmp.Or(*part, query.Any)
		}
		if got := names(slices.Concat(slices.Concat(filter.Apply(entries)...)...)); got != want {
			t.Errorf("%+v passes %q, and should pass %q", filter, got, want)
		}
	}
}

func TestEveryKindHasAReport(t *testing.T) {
	f := read(t, start(t, everyKind("report")...))
	for _, entry := range f.Shown() {
		var text strings.Builder
		actortest.Check(t, actortest.Must(f.Report(t.Context(), entry, "the replay command")).Write(&text))
		for _, want := range []string{entry.Functions[0], "fs/ext4/a.c:7", "mkdir", "the replay command"} {
			if !strings.Contains(text.String(), want) {
				t.Errorf("the report of a %s lacks %q:\n%s", entry.Kind, want, &text)
			}
		}
	}
}

func TestAFindingHasItsStatusOnTheLastKernelThatShowedIt(t *testing.T) {
	confirming := start(t, actortest.Race("r", 1, true).AsFinding())
	predicting := start(t, actortest.Race("r", 1, false).AsFinding())
	for kernel, want := range map[string]bool{confirming.Kernel: true, "a newer one": false, "": false} {
		predicting.Kernel = kernel
		if got := read(t, confirming, predicting).Entries; len(got) != 1 || got[0].Confirmed != want {
			t.Errorf("with the kernel %q: %v", kernel, got)
		}
	}
}

func TestStandingsSayWhichCampaignsRun(t *testing.T) {
	stopped, running := start(t), start(t)
	held := actortest.Must(lease.Take(t.Context(), actortest.Store(), running))
	defer held.Release()
	got := actortest.Must(query.ReadStandings(t.Context(), actortest.Store()))
	if got[0].Id != running.Id || got[0].State() != "running" ||
		got[1].Id != stopped.Id || got[1].State() != "stopped" {
		t.Errorf("got %v", got[:2])
	}
}

func TestCoverageIsMergedOverCampaigns(t *testing.T) {
	b, campaigns := actortest.Store().Bus, []*messages.Campaign{start(t), start(t)}
	for i, campaign := range campaigns {
		grew := &messages.CoverageGrew{RunId: 1, Coverage: &messages.Coverage{Branches: []uint64{9, uint64(i)}}}
		event := &messages.Event{Change: &messages.Event_CoverageGrew{CoverageGrew: grew}}
		actortest.Record(t, b, campaign.Id, messages.MergerJournal, event)
	}
	if branches, _ := actortest.Must(query.ReadCoverage(t.Context(), b, campaigns...)).Len(); branches != 3 {
		t.Errorf("%d branches", branches)
	}
}

func TestAPredictionNeverTakesThePlaceOfHarm(t *testing.T) {
	candidate := actortest.Leak("outlived")
	candidate.Confirmed = false
	happened, predicting := start(t, actortest.Leak("outlived")), start(t, candidate)
	predicting.Kernel = "a newer one"
	if got := read(t, happened, predicting).Shown(); len(got) != 1 || got[0].Campaign != happened {
		t.Errorf("got %v", got)
	}
}
