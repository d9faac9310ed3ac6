package messages_test

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

const id = "0123456789ab"

func someRun() *messages.RunRequested {
	return &messages.RunRequested{
		RunId:    7,
		Program:  &messages.Program{Calls: []*messages.Call{{Name: "sync"}}},
		Schedule: &messages.Schedule{Seed: 1, MeanGap: 2},
	}
}

func stack(function string) []*messages.Frame {
	return []*messages.Frame{{Function: function, File: "fs/a.c", Line: 3}}
}

func race(confirmed bool) *messages.Finding {
	r := &messages.Race{
		Id: id, Fs: "ext4", Field: "inode.i_size", Functions: []string{"f", "g"}, Confirmed: confirmed,
		First:  &messages.Side{Context: &messages.Context{}, Stack: stack("f")},
		Second: &messages.Side{Context: &messages.Context{}, Stack: stack("g")},
	}
	f := r.AsFinding()
	f.SetRun(someRun())
	return f
}

func crash() *messages.Finding {
	c := &messages.Crash{
		Id: id, Fs: "ext4", Title: "WARNING in f", Console: "cut here", Request: someRun(),
		Sites: stack("f"), Backtraces: []*messages.Backtrace{{Frames: stack("f")}},
	}
	return c.AsFinding()
}

func other() *messages.Finding {
	f := &messages.Finding{Id: id, Kind: "lost-data", Title: "a write is lost", Confirmed: true, Sites: stack("f")}
	f.SetRun(someRun())
	return f
}

// byEvent has a finding for each kind of event that records one.
func byEvent() map[string]*messages.Finding {
	return map[string]*messages.Finding{
		"race_predicted": race(false),
		"race_confirmed": race(true),
		"kernel_crashed": crash(),
		"finding_seen":   other(),
	}
}

func TestAFindingComesBackFromItsEvent(t *testing.T) {
	for kind, f := range byEvent() {
		event := f.Event()
		if event.Kind() != kind || !proto.Equal(event.Finding(), f) {
			t.Errorf("%s: a %s gives back %v", kind, event.Kind(), event.Finding())
		}
	}
	if f := new(messages.Event).Finding(); f != nil {
		t.Errorf("an empty event has %v", f)
	}
}

func TestFindingsComeBackFromTheirRun(t *testing.T) {
	want := []*messages.Finding{race(false), race(true), crash(), other()}
	run := &messages.RunAnalysed{}
	for _, f := range want {
		run.AddFinding(f)
	}
	if len(run.Races) != 2 || run.Crash == nil || len(run.Findings) != 1 {
		t.Errorf("they are not each in the field of their kind: %v", run)
	}
	same := func(a, b *messages.Finding) bool { return proto.Equal(a, b) }
	if got := run.AllFindings(); !slices.EqualFunc(got, want, same) {
		t.Errorf("got %v", got)
	}
}

func TestTheSmallestFindingTakesThePlaceOfAnyOther(t *testing.T) {
	var m *messages.Minimised
	if m.Smallest() != nil {
		t.Error("nil has a finding")
	}
	m = &messages.Minimised{}
	for _, f := range []*messages.Finding{race(true), crash(), other(), race(true)} {
		m.SetSmallest(f)
		if !proto.Equal(m.Smallest(), f) || m.Race != nil && m.Finding != nil {
			t.Errorf("a %s gives %v", f.Kind, m)
		}
	}
}

func fileOf(f *messages.Finding) *messages.RaceFile {
	file := &messages.RaceFile{
		Campaign:  &messages.Campaign{Kernel: id},
		Quarry:    &messages.Quarry{Kind: f.Kind},
		Minimised: &messages.Minimised{},
	}
	if f.Kind == messages.KindDataRace {
		file.Quarry = &messages.Quarry{Sides: []*messages.QuarrySide{{}, {}}}
	}
	file.SetFound(f)
	file.Minimised.SetSmallest(f)
	return file
}

func reread(t *testing.T, file *messages.RaceFile) (*messages.RaceFile, error) {
	var text strings.Builder
	if err := file.Write(&text); err != nil {
		t.Fatal(err)
	}
	return messages.ReadRaceFile("f", strings.NewReader(text.String()))
}

func TestAFindingComesBackFromItsFile(t *testing.T) {
	for kind, f := range byEvent() {
		file, err := reread(t, fileOf(f))
		if err != nil || !proto.Equal(file.Found(), f) || !proto.Equal(file.Minimised.Smallest(), f) {
			t.Errorf("%s: got %v, %v", kind, file, err)
		}
	}
}

func TestAFileWhosePartsDisagreeIsRefused(t *testing.T) {
	type file = messages.RaceFile
	for name, c := range map[string]struct {
		finding *messages.Finding
		spoil   func(*file)
	}{
		"no quarry":                 {crash(), func(f *file) { f.Quarry = nil }},
		"no finding":                {crash(), func(f *file) { f.Finding = nil }},
		"no campaign":               {crash(), func(f *file) { f.Campaign = nil }},
		"an id that is a path":      {crash(), func(f *file) { f.Finding.Id = "../a" }},
		"a quarry of another kind":  {other(), func(f *file) { f.Quarry.Kind = messages.KindCrash }},
		"a crash sought as a race":  {crash(), func(f *file) { f.Quarry = fileOf(race(true)).Quarry }},
		"a race sought as a crash":  {race(true), func(f *file) { f.Quarry.Kind = messages.KindCrash }},
		"a crash with a race in it": {crash(), func(f *file) { f.Finding.Race = race(true).Race }},
		"a quarry with one side":    {race(true), func(f *file) { f.Quarry.Sides = f.Quarry.Sides[:1] }},
		"a race with one side":      {race(true), func(f *file) { f.Race.Second = nil }},
		"minimised to another kind": {race(true), func(f *file) { f.Minimised.SetSmallest(crash()) }},
		"minimised to nothing":      {crash(), func(f *file) { f.Minimised = &messages.Minimised{} }},
	} {
		spoilt := fileOf(c.finding)
		c.spoil(spoilt)
		if _, err := reread(t, spoilt); err == nil || !strings.Contains(err.Error(), "f is no whole race file") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"1: sync()":                              "f is no race file",
		"{}":                                     "f is no whole race file",
		`{"fsrace_race_file": 99, "novelty": 1}`: "use a newer one",
	} {
		_, err := messages.ReadRaceFile("f", strings.NewReader(text))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
