package main

import (
	"encoding/json"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/fsrace/fsrace/actors/campaign"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

func TestACrashIsALineOfJSONWithAllTheKeysOfARace(t *testing.T) {
	var rows []map[string]json.RawMessage
	for line := range strings.Lines(triageFolder(t).run("races", "--json")) {
		rows = append(rows, nil)
		if err := json.Unmarshal([]byte(line), &rows[len(rows)-1]); err != nil || strings.Contains(line, "null") {
			t.Fatalf("%v: %s", err, line)
		}
	}
	crash, race := rows[0], rows[1]
	if string(crash["kind"]) != `"crash"` || string(crash["title"]) != `"hang in demo_sync"` ||
		string(race["kind"]) != `"data-race"` ||
		!slices.Equal(slices.Sorted(maps.Keys(crash)), slices.Sorted(maps.Keys(race))) {
		t.Errorf("got %s", rows)
	}
}

// harmFolder is triageFolder with every kind of harm, a prediction of some, and two fields that lose an update.
func harmFolder(t *testing.T) folder {
	f := triageFolder(t)
	store := f.open()
	frame := &messages.Frame{Function: "demo_evict", File: "fs/demo.c", Line: 9}
	task, work := &messages.Context{Id: 1, Kind: "task", Name: "demo"}, &messages.Context{Id: 2, Kind: "work"}
	findings := []*messages.Finding{
		{Id: "10cc", Kind: messages.KindDeadlock, Title: "in demo_lock", Confirmed: true},
		{Id: "ca9d", Kind: messages.KindUseAfterFree, Title: "in demo_perhaps", Field: "inode.i_ino"},
		{Id: "ca9e", Kind: messages.KindCrash, Title: "in demo_maybe"},
		{
			Id: "f4ee", Kind: messages.KindUseAfterFree, Title: "use after free in demo_evict", Confirmed: true,
			Sites:      []*messages.Frame{frame},
			Backtraces: []*messages.Backtrace{{Heading: "Freed by " + markup, Frames: []*messages.Frame{frame}}},
			Interleaving: []*messages.Moment{
				{Context: task, Text: "is parked"}, {Context: work, Text: "frees " + markup, Frame: frame},
				{Context: task, Text: "reads it"},
			},
		},
	}
	for _, found := range findings {
		found.Fs, found.Group = "ext4", found.Id
	}
	for id, field := range map[string]string{"b1": "inode.i_blocks", "b2": "inode.i_bytes"} {
		side := &messages.Side{Flags: uint32(trace.Write), Context: task, Stack: []*messages.Frame{frame}}
		race := &messages.Race{
			Id: id, Finding: "e" + id, Fs: "ext4", Field: field, Functions: []string{"demo_evict", "demo_evict"},
			First: side, Second: side, Confirmed: true, Evidence: []*messages.Evidence{{Kind: finding.LostUpdate}},
		}
		findings = append(findings, race.AsFinding())
	}
	for _, found := range findings {
		if err := store.Bus.Record(t.Context(), "c1", messages.LedgerJournal, found.Event()); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

func TestTheListingHasHarmFirstAndSumsUpTheRest(t *testing.T) {
	const notable = `f4ee  ext4  use after free in demo_evict
10cc  ext4  deadlock: in demo_lock
dead  ext4  crash: hang in demo_sync
eb1  ext4  inode.i_blocks  [lost-update]
    b1  demo_evict / demo_evict
    eb2  likewise inode.i_bytes, in 1 race  [lost-update]
`
	f := harmFolder(t)
	expect := func(want string, args ...string) {
		t.Helper()
		if got := f.run(args...); got != want {
			t.Errorf("%v prints\n%s\nand not\n%s", args, got, want)
		}
	}
	rest := " with no seen effect: see `fsrace races --confirmed --workdir " + f.dir + "`"
	expect(notable+"2 more races"+rest, "races")
	expect(notable+"f1  ext4  inode.i_size\n    a2  demo_seek / demo_write\n    a1  demo_stat / demo_write",
		"races", "--confirmed")
	ids := regexp.MustCompile(`"id":"(\w+)".*\n?`).ReplaceAllString(f.run("races", "--json"), "$1")
	if ids != "{f4ee{10cc{dead{b1{b2{a2{a1" {
		t.Errorf("JSON has the rows %s", ids)
	}
	f.expectOutput(`(?s)    b2  .*    a3  .*\nca9e  ext4  crash: in demo_maybe  \[predicted\]\nca9d .*\[predicted\]$`,
		"races", "--all")
	expect("dead", "sql", "SELECT id FROM crashes")

	f.run("triage", statRace, "bug")
	expect(notable+"f1  ext4  inode.i_size\n    a1  demo_stat / demo_write  [bug]\n1 more race"+rest, "races")

	words := f.words("races")
	said := string(must(exec.CommandContext(t.Context(), words[0], words[1:]...).CombinedOutput()))
	if !strings.Contains(said, "races: 4 confirmed in 3 groups, 1 more predicted") ||
		!strings.Contains(said, "\nharm: 1 use after free, 1 deadlock and 1 crash\n  f4ee ") {
		t.Errorf("it says\n%s", said)
	}
}

func TestTheDashboardHasHarmFirstAndExplainsIt(t *testing.T) {
	f := harmFolder(t)
	web := start(t, f.words("web", "--listen", "127.0.0.1:0")...)
	b := newBrowser(f, web.await(`(http://\S+)/`))
	expect := func(selector string, want ...string) {
		t.Helper()
		if got := b.texts(selector); !slices.Equal(got, want) {
			t.Errorf("%s has %q, and not %q", selector, got, want)
		}
	}
	b.do(chromedp.Navigate(b.site + "/findings"))
	b.expect("harm first", "#findings .effect")
	expect("#findings .field", "use-after-free", "deadlock", "crash", "inode.i_blocks", "inode.i_bytes", "inode.i_size")
	expect("#findings .repeats .field", "inode.i_bytes")
	expect("[name=kind] option", append([]string{"any"}, finding.Kinds...)...)
	b.click("#findings .field")
	b.expect("use after free", "#fault li", "#report")
	expect("#stacks h2", "Freed by "+markup)
	expect("#interleaving th", "task demo", "work")
	expect("#interleaving td", "is parked", "", "", "frees "+markup+"\ndemo_evict fs/demo.c:9", "reads it", "")

	f.run("sql", "SELECT 1") // which brings the views up to the journals
	b.do(chromedp.Navigate(b.site + "/campaigns/c1"))
	b.expect("figures", ".tiles")
	expect(".tiles a", "3", "4", "1")
	web.stop()
}

func TestTheStatusLineNamesEachKindOfHarmFirst(t *testing.T) {
	s := campaign.Status{Elapsed: time.Second, VMs: 1, Orders: 7}
	s.Races, s.Predicted = 3, 4
	s.HarmByKind = finding.Census{messages.KindCrash: 1, messages.KindDeadlock: 2, messages.KindUseAfterFree: 1}
	const want = "ext4: 1s, 1 use after free, 2 deadlocks, 1 crash, 3 confirmed, 4 predicted, 0.0 runs/s, " +
		"branch 0, alias 0, order 7, corpus 0"
	if got := statusLine("ext4", s); got != want {
		t.Errorf("got %s", got)
	}
}
