package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// The races of triageFolder, which have one writer and one finding. The last is only predicted.
const sizeFinding, statRace, seekRace, readRace = "f1", "a1", "a2", "a3"

// triageFolder has a campaign with three races and a crash, and needs no guest.
func triageFolder(t *testing.T) folder {
	f := folder{t, t.TempDir()}
	store := f.open()
	record := func(topic messages.Topic, event *messages.Event) {
		if err := store.Bus.Record(t.Context(), "c1", topic, event); err != nil {
			t.Fatal(err)
		}
	}
	side := func(flags trace.Flags, function string) *messages.Side {
		return &messages.Side{
			Flags: uint32(flags), Size: 8, Context: &messages.Context{Kind: "task"},
			Stack: []*messages.Frame{{Function: function, File: "fs/demo.c", Line: 1}},
		}
	}
	started := &messages.Event_CampaignStarted{CampaignStarted: &messages.Campaign{Id: "c1", Fs: "ext4"}}
	record(messages.SchedulerJournal, &messages.Event{Change: started})
	for id, reader := range map[string]string{statRace: "demo_stat", seekRace: "demo_seek", readRace: "demo_read"} {
		race := &messages.Race{
			Id: id, Finding: sizeFinding, Fs: "ext4", Field: "inode.i_size", Functions: []string{reader, "demo_write"},
			First: side(trace.Write, "demo_write"), Second: side(trace.Read, reader), Confirmed: id != readRace,
			Program: &messages.Program{},
		}
		event := &messages.Event{Change: &messages.Event_RacePredicted{RacePredicted: race}}
		if race.Confirmed {
			event.Change = &messages.Event_RaceConfirmed{RaceConfirmed: race}
		}
		record(messages.LedgerJournal, event)
	}
	crash := &messages.Crash{Id: "dead", Title: "hang in demo_sync", Request: &messages.RunRequested{RunId: 7}}
	record(messages.LedgerJournal, &messages.Event{Change: &messages.Event_KernelCrashed{KernelCrashed: crash}})
	return f
}

// expectVerdicts checks those of statRace, seekRace and readRace.
func (f folder) expectVerdicts(after string, want ...string) {
	f.t.Helper()
	byID := map[string]string{}
	for line := range strings.Lines(f.run("races", "--all", "--json")) {
		var row struct{ ID, Triage string }
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			f.t.Fatal(err)
		}
		byID[row.ID] = row.Triage
	}
	if got := []string{byID[statRace], byID[seekRace], byID[readRace]}; !slices.Equal(got, want) {
		f.t.Fatalf("after %s, the verdicts are %q, and not %q", after, got, want)
	}
}

func (f folder) expectOutput(pattern string, args ...string) {
	f.t.Helper()
	if got := f.run(args...); !regexp.MustCompile(pattern).MatchString(got) {
		f.t.Errorf("%v does not match %s:\n%s", args, pattern, got)
	}
}

func TestTriageLosesNoVerdictAndNoNote(t *testing.T) {
	f := triageFolder(t)
	f.run("triage", statRace, "bug", "--note", "first line\r\nsecond line")
	f.expectOutput("a1 keeps its own verdict, bug", "triage", sizeFinding, "benign", "--note", "only a hint")
	f.expectVerdicts("one on the finding", "bug", "benign", "benign")
	f.expectOutput("as reported.*\n    first line\n    second line\nit was bug$", "triage", statRace, "reported")
	f.expectOutput("^a2 has no verdict\nit was benign\n    only a hint$", "triage", seekRace, "none")
	f.expectVerdicts("taking back a race's", "reported", "", "benign")
	f.run("triage", sizeFinding, "benign")
	f.expectVerdicts("the finding's again", "reported", "benign", "benign")
	f.run("triage", sizeFinding, "none")
	f.expectVerdicts("taking back the finding's", "reported", "", "")
	f.expectOutput(`^\S+Z  race a1  bug\n    first line\n    second line\n\S+  finding f1  benign\n    only a hint\n`+
		`\S+  race a1  reported\n.*\n.*\n\S+  race a2  none\n\S+  finding f1  benign\n.*\n\S+  finding f1  none$`,
		"triage", sizeFinding)

	var together sync.WaitGroup
	for _, race := range []string{statRace, seekRace, readRace} {
		together.Go(func() { f.run("triage", race, "bug") })
	}
	together.Wait()
	f.expectVerdicts("three at once", "bug", "bug", "bug")
}

func TestTheDashboardLosesNoVerdictAndNoNote(t *testing.T) {
	f := triageFolder(t)
	web := start(t, f.words("web", "--listen", "127.0.0.1:0")...)
	b := newBrowser(f, web.await(`(http://\S+)/`))
	visit := func(path string) { b.do(chromedp.Navigate(b.site + path)) }
	expectTexts := func(selector string, want ...string) {
		t.Helper()
		got := must(chromedp.Run(b.ctx, chromedp.Evaluate[[]string](
			fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.value ?? e.innerText)", selector))))
		if !slices.Equal(got, want) {
			t.Errorf("%s has %q, and not %q", selector, got, want)
		}
	}
	press := func(form, verdict, note string) {
		b.do(chromedp.SetValue(chromedp.CSS(form+" textarea"), note),
			chromedp.Click(chromedp.CSS(form+" [value="+verdict+"]")))
	}

	visit("/")
	expectTexts("#worth .why", "The kernel stopped making progress.")

	const note = markup + "\nsecond line"
	visit("/races/" + statRace)
	press("#race-verdict", "bug", note)
	expectTexts("#verdict", "bug: "+note)
	b.click("#race-verdict [value=reported]")
	expectTexts("#verdict", "reported: "+note)

	visit("/findings?verdict=none")
	b.click("#findings .data-race [value=benign]")
	f.expectVerdicts("the button of a filtered row", "reported", "benign", "")
	if place := must(chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.search + location.hash"))); place != "?verdict=none#row-2" {
		t.Errorf("the verdict leads to %s", place)
	}
	visit("/findings?status=predicted")
	b.click("#findings [value=bug]")
	f.expectVerdicts("the button of a predicted row", "reported", "benign", "bug")
	visit("/findings?verdict=benign")
	b.expect("benign", "#findings .data-race")
	b.click("#findings [value=none]")
	f.expectVerdicts("taking one back", "reported", "", "bug")

	visit("/races/" + seekRace)
	press("#field-verdict", "benign", "only a hint")
	f.expectVerdicts("one on the field", "reported", "benign", "bug")
	expectTexts(".history .verdict", "bug", "reported", "benign", "bug", "taken back", "benign")
	b.expect("verdict", "#field-verdict .note")

	f.run("triage", seekRace, "bug", "--note", "newer")
	press("#race-verdict", "reported", "from a stale page")
	b.expect("conflict", "#conflict")
	f.expectVerdicts("a stale page's", "reported", "bug", "bug")
	expectTexts(".history .note", "only a hint", "newer")
	expectTexts("textarea", "from a stale page")
	longest := strings.Repeat("é\n€", finding.MaxNote/3) + "."
	press("#conflict", "reported", longest)
	expectTexts("#verdict", "reported: "+longest)

	visit("/findings")
	b.click("#findings tr.crash:first-child .field")
	press("#race-verdict", "benign", "the test hangs on purpose")
	expectTexts("#verdict", "benign: the test hangs on purpose")
	b.expect("crash", "#report")
	f.expectOutput(`(?m)^dead  ext4  crash: hang in demo_sync  \[hidden by triage, benign\]$`, "races", "--all")

	blind, err := http.PostForm(b.site+"/triage", url.Values{"id": {statRace}, "verdict": {"benign"}})
	if err != nil {
		t.Fatal(err)
	}
	defer blind.Body.Close()
	if blind.StatusCode != http.StatusConflict {
		t.Errorf("a post that has seen no verdict gets %s", blind.Status)
	}
	web.stop()
}
