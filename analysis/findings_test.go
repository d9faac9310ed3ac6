package analysis_test

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

func side(flags trace.Flags, function string) *messages.Side {
	return &messages.Side{Flags: uint32(flags), Size: 8, Context: &messages.Context{Kind: "task"}, Stack: []*messages.Frame{
		{Function: "helper", File: "include/linux/fs.h", Line: 1, Inlined: true},
		{Function: function, File: "fs/demo/inode.c", Line: 2},
		{Function: "vfs_caller", File: "fs/open.c", Line: 3},
	}}
}

func raceOn(field, writer, reader string) *messages.Race {
	return &messages.Race{
		Id: writer + reader, Finding: field, Field: field, Functions: []string{reader, writer}, Confirmed: true,
		First: side(trace.Write, writer), Second: side(trace.Read, reader),
	}
}

func TestSuppressions(t *testing.T) {
	race, global := raceOn("inode.i_size", "demo_write", "demo_stat"), raceOn("nr_demos", "demo_write", "demo_stat")
	for line, want := range map[string][2]bool{
		"race:demo_write": {true, true}, "race:mo_wr": {true, true}, "race:^mo_wr": {}, "race:^demo_*te$": {true, true},
		"race:demo.write": {}, "race:fs/open.c": {true, true}, "race:vfs_caller": {true, true},
		"race_top:vfs_caller": {}, "race_top:demo_stat": {true, true}, "race_top:helper": {true, true},
		"race:nr_demos": {false, true}, "race:i_size": {}, "field:^inode.i_size$": {true, false}, "field:demo_write": {},
		"\ufeff\t field : inode.* # known\r\n\r\nmutex:other\r\n": {true, false},
	} {
		suppressions, err := analysis.ParseSuppressions("s", strings.NewReader(line))
		if err != nil || len(suppressions) != 1 {
			t.Fatalf("%q: got %v, %v", line, suppressions, err)
		}
		if got := [2]bool{suppressions[0].Matches(race), suppressions[0].Matches(global)}; got != want {
			t.Errorf("%q matches a member and a global: %v, want %v", line, got, want)
		}
	}
	for text, want := range map[string]string{"\nrace": "s:2: race: needs one pattern", "race:a b": "s:1:", "racy:a": `s:1: "racy" is no kind`} {
		if _, err := analysis.ParseSuppressions("s", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestANewWriterReopensAFinding(t *testing.T) {
	seen := raceOn("inode.i_size", "old_writer", "old_reader")
	sorter := analysis.Sorter{Triages: []*messages.Triage{analysis.Triage(seen.Finding, "benign", "", []analysis.Race{{Race: seen}})}}
	for _, c := range []struct {
		race           *messages.Race
		shown, reopens bool
	}{
		{seen, false, false},
		{raceOn("inode.i_size", "old_writer", "new_reader"), false, false},
		{raceOn("inode.i_size", "new_writer", "old_reader"), true, true},
		{raceOn("inode.i_mode", "old_writer", "other_reader"), true, false},
	} {
		if got := sorter.Sort(c.race, nil); got.Shown() != c.shown || (got.Reopens != nil) != c.reopens || c.race.HiddenBy != "" {
			t.Errorf("%s: shown %v, reopens %v", c.race.Id, got.Shown(), got.Reopens)
		}
	}
	sorter.Triages = append(sorter.Triages, analysis.Triage(seen.Id, "bug", "", []analysis.Race{{Race: seen}}))
	if got := sorter.Sort(seen, nil); !got.Shown() || got.Triage.Verdict != "bug" {
		t.Errorf("a later verdict does not count: %v", got.Triage)
	}
}

func TestFindingsAreRankedByEvidence(t *testing.T) {
	var races []analysis.Race
	for field, kinds := range map[string]string{"1": "lost-update copied-out", "2": "decides-store", "3": "needs-marking", "4": "", "5": "unmarked-read copied-out"} {
		race := raceOn(field, "w", "r")
		for _, kind := range strings.Fields(kinds) {
			race.Evidence = append(race.Evidence, &messages.Evidence{Kind: kind})
		}
		races = append(races, analysis.Race{Race: race}, analysis.Race{Race: &messages.Race{Finding: field}})
	}
	order := ""
	for _, finding := range analysis.Group(races) {
		order += strings.Repeat(finding[0].Field, len(finding))
	}
	if order != "1122334455" {
		t.Errorf("got the order %s", order)
	}
}

func TestTrialsAddEvidence(t *testing.T) {
	race := raceOn("inode.i_size", "w", "r")
	race.Program, race.Second.Context.Call = &messages.Program{Calls: []*messages.Call{{Name: "unlink"}, {Name: "read"}}}, new(uint32(1))
	for want, other := range map[string]*messages.Trial{
		"":               {Collided: true, Results: []int64{-2, 10}, Fsck: &messages.Fsck{}},
		"order-matters":  {Collided: true, Results: []int64{0, 4}},
		"damaged-image":  {Collided: true, Results: []int64{0, 10}, Fsck: &messages.Fsck{Complaint: "e2fsck: exit status 4"}},
		"kernel-failure": {Collided: true, Results: []int64{0, 10}, Failure: "WARNING"},
	} {
		harmless := &messages.Trial{Collided: true, Results: []int64{0, 10}, Hold: heldFirst, Fsck: &messages.Fsck{}}
		trials := []*messages.Trial{harmless, other}
		if got := analysis.Evidence(analysis.WithTrials(race, trials)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if other.Collided = false; analysis.Evidence(analysis.WithTrials(race, trials)) != "" {
			t.Errorf("%s is evidence even if the order was not forced", want)
		}
	}
}

func TestTheRuleIsInferredFromCounts(t *testing.T) {
	race := raceOn("inode.i_state", "w", "r")
	race.Second.Locks = []*messages.HeldLock{{Name: "inode.i_lock"}}
	at := &messages.Frame{Function: "other_writer", File: "fs/inode.c", Line: 9}
	var text strings.Builder
	err := analysis.Report{
		Race: analysis.Race{Race: race, Campaign: &messages.Campaign{}, Triage: &messages.Triage{Verdict: "bug", Note: "\x1b[2J"}},
		Stats: []*messages.SiteStat{
			{Pc: 1, Writes: true, Count: 400, Locks: []string{"inode.i_lock", "inode.i_rwsem"}, Source: at},
			{Pc: 1, Writes: true, Count: 12, Locks: []string{"inode.i_lock"}, Source: at},
			{Writes: true, Count: 3, Locks: []string{"inode.i_lock (shared)"}},
			{Pc: 2, Writes: true, Count: 1000, Initialising: true},
			{Count: 5, Locks: []string{"inode.i_lock (shared)"}},
		},
	}.Write(&text)
	got := strings.Join(strings.Fields(text.String()), " ")
	for _, want := range []string{
		"written under inode.i_lock in 412 of 415 accesses, and read under it in 5 of 5. A's write is one of the other 3. Other",
		"other_writer fs/inode.c:9 (412 writes, 412 locked)", "triaged as bug: ?[2J",
	} {
		if err != nil || !strings.Contains(got, want) {
			t.Errorf("no %q (%v) in:\n%s", want, err, text.String())
		}
	}
}

// A crashing kernel can write anything into a trace that is still valid.
func TestNoValidTraceBreaksTheChecker(t *testing.T) {
	races := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		run := trace.Trace{{Kind: trace.Begin, Context: 1}, {Kind: trace.Begin, Context: 2, Addr: 8}, {Kind: trace.Begin, Context: 3, Addr: 16, Flags: 1}}
		for len(run) < 300 {
			r := trace.Record{
				Kind: max(trace.Access, trace.Kind(max(0, random.IntN(30)-8))), Context: trace.ContextID(1 + random.IntN(3)), PC: trace.PC(random.IntN(12)),
				Addr: trace.Addr(random.IntN(6) * 4), Size: 1 + random.Uint32N(16), Flags: trace.Flags(random.Uint32()), Depth: uint8(random.IntN(4)),
			}
			if r.Kind != trace.Begin {
				run = append(run, r)
			}
		}
		if err := run.Validate(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		checker := analysis.NewChecker("test", sitesFor(8))
		races += len(checker.Check(run, all))
		if counted := len(checker.Census(run)); counted == 0 {
			t.Fatalf("seed %d: the census is empty", seed)
		}
	}
	if races == 0 {
		t.Error("no trace had a race to describe")
	}
}

func FuzzSuppressions(f *testing.F) {
	f.Add("\ufeffrace:^ext4_*$ # why\r\n\n\tfield: inode.i_state\nrace_top:a\nmutex:x")
	located := regexp.MustCompile(`^s:(\d+:| larger)`)
	side := &messages.Side{Stack: []*messages.Frame{{Function: "f", File: "fs/f.c"}}}
	f.Fuzz(func(t *testing.T, text string) {
		suppressions, err := analysis.ParseSuppressions("s", strings.NewReader(text))
		if err != nil && !located.MatchString(err.Error()) {
			t.Fatalf("the error names no line: %v", err)
		}
		for _, s := range suppressions {
			again, err := analysis.ParseSuppressions("s", strings.NewReader(s.Name))
			if race := (&messages.Race{Field: "a.b", First: side, Second: side}); err != nil || len(again) != 1 || again[0].Matches(race) != s.Matches(race) {
				t.Fatalf("%q is not read back as it was: %v", s.Name, err)
			}
		}
	})
}

// A trace that the decoder lets through goes to every reader of traces.
func FuzzTrace(f *testing.F) {
	run := transcribe(f, []string{"t1 write x", "t2 read x"})
	f.Add(run.Bytes(), true)
	f.Add(trace.Encode(run)[0], false)
	f.Fuzz(func(t *testing.T, data []byte, raw bool) {
		run := make(trace.Trace, len(data)/24)
		copy(run.Bytes(), data)
		blocks := [][]byte{data}
		if raw {
			blocks = trace.Encode(run)
		}
		decoded, err := trace.Decode(blocks, len(run))
		if raw && (err != nil || !slices.Equal(decoded, run)) || err != nil && !errors.Is(err, trace.ErrCorrupt) {
			t.Fatalf("it does not come back, or fails in an unknown way: %v", err)
		}
		// Large ranges are valid, and would make each try slow.
		if err != nil || decoded.Validate() != nil || slices.ContainsFunc(decoded, func(r trace.Record) bool { return r.Size > 1<<16 && r.Size < 1<<24 }) {
			return
		}
		checker := analysis.NewChecker("test", sitesFor(8))
		checker.Check(decoded, all)
		checker.Touches(decoded)
		checker.Reversals(decoded, rand.New(rand.NewPCG(0, 0)), func(_, _ trace.PC) bool { return false })
	})
}
