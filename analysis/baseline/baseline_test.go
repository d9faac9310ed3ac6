package baseline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/baseline"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

const known = `code fs/a.c 0a0a0a 1b1b1b
lock ext4 inode.size inode.lock careful
race ext4 inode.size read:peek write:grow benign # only a hint, see #12
`

func read(t *testing.T, text string) *baseline.Baseline {
	var b baseline.Baseline
	if err := b.Read("baseline", strings.NewReader(text)); err != nil {
		t.Fatal(err)
	}
	return &b
}

func TestOnlyChangedCodeIsBlamed(t *testing.T) {
	side := func(flags trace.Flags, stack string, locks ...string) *messages.Side {
		s := &messages.Side{Flags: uint32(flags)}
		for _, function := range strings.Fields(stack) {
			s.Stack = append(s.Stack, &messages.Frame{Function: function})
		}
		for _, lock := range locks {
			s.Locks = append(s.Locks, &messages.HeldLock{Name: lock})
		}
		return s
	}
	for _, c := range []struct {
		field, writer, reader, changed string
		want                           verdict.Blame
	}{
		{"inode.size", "grow", "peek", "grow", verdict.Old},
		{"inode.size", "grow", "glance", "glance", verdict.NewReader},
		{"inode.size", "shrink", "peek", "shrink", verdict.NewWriter},
		{"inode.size", "shrink", "peek", "peek", verdict.NewReader},
		{"inode.size", "grow", "careful caller", "caller", verdict.DroppedLock},
		{"inode.mode", "grow", "peek caller", "caller", verdict.NewField},
		{"inode.mode", "grow", "peek", "elsewhere", verdict.Overlooked},
	} {
		race := &messages.Race{
			Fs: "ext4", Field: c.field, First: side(trace.Write, c.writer, "inode.lock"),
			Second: side(trace.Read, c.reader),
		}
		got := read(t, known).Blame(finding.Entry{Finding: race.AsFinding()}, nil, []string{c.changed})
		if got != c.want {
			t.Errorf("%+v is blamed as %q", c, got)
		}
	}
}

func TestAMergeThatKeepsBothSidesLosesNothing(t *testing.T) {
	merged := "\ufeffrace\text4  inode.size write:grow read:peek OPEN\r\n" + known +
		"code fs/a.c 1b1b1b\n\n# a remark\n" + known
	if lines := written(t, read(t, merged)); lines != known {
		t.Errorf("got\n%s", lines)
	}
}

func TestABadLineIsNamed(t *testing.T) {
	for line, want := range map[string]string{
		"<<<<<<< HEAD":                      "baseline:4: a merge has left",
		"race ext4 x read:a write:b fine":   `baseline:4: "fine" is no verdict`,
		"race ext4 x a b open":              "baseline:4: this is no line",
		`{"id":"0123456789ab","fs":"ext4"}`: "baseline:4: this is no line",
	} {
		err := new(baseline.Baseline).Read("baseline", strings.NewReader(known+line))
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s gives %v", line, err)
		}
	}
}

func written(t *testing.T, b *baseline.Baseline) string {
	var text strings.Builder
	if err := b.Write(&text); err != nil {
		t.Fatal(err)
	}
	_, lines, _ := strings.Cut(text.String(), "\n")
	return lines
}

func TestLinesFromAWordProcessorReadAsPlainOnes(t *testing.T) {
	const want = "race ext4 - read:a write:b bug # 1\u20132 times\n"
	for _, line := range []string{
		"race ext4 \u2013 read:a write:b bug # 1\u20132 times",
		"race\u00a0ext4\u2003\u2212 read：a write:b\u200b bug\u00a0#\u00a01\u20132 times",
		"\ufeff\ufeffRace ext4 \u2014 Read:a WRITE:b Bug# 1\u20132 times",
	} {
		if got := written(t, read(t, line)); got != want {
			t.Errorf("%q is read as %q", line, got)
		}
	}
}

func TestTwoNotesOnOneRaceAreBothKept(t *testing.T) {
	const line = "race ext4 - read:a write:b "
	got := written(t, read(t, line+"bug # mine\n"+line+"benign # theirs\n"+line+"bug # mine"))
	if got != line+"bug # mine; theirs\n" {
		t.Errorf("got %q", got)
	}
}

func TestACrashIsNewUnlessTheBaselineOrItsOwnKernelHasIt(t *testing.T) {
	var learnt baseline.Baseline
	learnt.Add(crashIn("ext4", "before", "Kernel panic: CPU #N at fs/a.c:7"), nil)
	learnt.SetBuild("before")
	const typed = "crash ext4 WARNING: at fs/a.c:7 grow # typed"
	for _, c := range []struct {
		baseline, fs, kernel, title, changed string
		want                                 verdict.Blame
	}{
		{written(t, &learnt), "ext4", "after", "Kernel panic: CPU #N at fs/a.c:9", "grow", verdict.Old},
		{written(t, &learnt), "xfs", "after", "Kernel panic: CPU #N at fs/a.c:9", "grow", verdict.New},
		{written(t, &learnt), "ext4", "after", "hang in sync", "", verdict.New},
		{written(t, &learnt), "ext4", "before", "hang in sync", "", verdict.Overlooked},
		{typed, "ext4", "after", "WARNING: at fs/a.c:8 grow", "grow", verdict.Old},
		{known, "ext4", "after", "hang in sync", "grow", verdict.New},
		{known, "ext4", "after", "hang in sync", "", verdict.Overlooked},
	} {
		entry := crashIn(c.fs, c.kernel, c.title)
		if got := read(t, c.baseline).Blame(entry, nil, strings.Fields(c.changed)); got != c.want {
			t.Errorf("%+v is blamed as %q", c, got)
		}
	}
}

func TestACrashStaysKnownWhenItsLineShifts(t *testing.T) {
	var learnt baseline.Baseline
	entry := crashIn("ext4", "before", "WARNING: at fs/demo.c:1 put")
	entry.Triage = &messages.Triage{Verdict: "bug", Note: "sent\nupstream"}
	learnt.Add(entry, fixture.Build("put: WARN_ON(a);"))
	text := written(t, &learnt)
	fixture.Contains(t, text, "crash ext4 WARNING: at fs/demo.c@", " put # bug: sent upstream\n")
	later := fixture.Build("put: WARN_ON(b);", "put: WARN_ON(a);")
	for line, want := range map[int]verdict.Blame{1: verdict.New, 2: verdict.Old} {
		found := crashIn("ext4", "after", fmt.Sprintf("WARNING: at fs/demo.c:%d put", line))
		if got := read(t, text).Blame(found, later, []string{"put"}); got != want {
			t.Errorf("line %d is blamed as %q", line, got)
		}
	}
}

func TestAFunctionHasChangedOnlyIfItsCodeHas(t *testing.T) {
	var b baseline.Baseline
	b.SetCode(fixture.Build("get: a;", "put: b;"), nil)
	got := read(t, written(t, &b)).Changed(fixture.Build("added: c;", "get: a; /* why */", "put: d;"), nil)
	if !slices.Equal(got, []string{"added", "put"}) {
		t.Errorf("got %v", got)
	}
}

func TestLinesInAnotherOrderAreAChange(t *testing.T) {
	var b baseline.Baseline
	b.SetCode(fixture.Build("get: a;", "get: b;"), nil)
	if got := b.Changed(fixture.Build("get: b;", "get: a;"), nil); !slices.Equal(got, []string{"get"}) {
		t.Errorf("got %v", got)
	}
}

func TestABaselineOfFormat1KnowsItsFunctions(t *testing.T) {
	b := read(t, "code fs/demo.c 1701b1 hooks2\n")
	if got := b.Changed(fixture.Build("get: b;", "get: a;", "put: c;"), nil); !slices.Equal(got, []string{"put"}) {
		t.Errorf("got %v", got)
	}
}

func TestALockIsNotedOnlyIfAFunctionAlwaysHoldsIt(t *testing.T) {
	var b baseline.Baseline
	b.SetLocks("ext4", "inode.size", []*messages.SiteStat{
		{Locks: []string{"a", "b"}}, {Locks: []string{"b", "c"}}, {Initialising: true},
	}, func(uint32) string { return "grow" })
	if got := written(t, &b); got != "lock ext4 inode.size b grow\n" {
		t.Errorf("got %q", got)
	}
}

func crashIn(fs, kernel, title string) finding.Entry {
	found := fixture.Crash(title)
	found.Fs = fs
	return finding.Entry{Finding: found, Campaign: &messages.Campaign{Fs: fs, Kernel: kernel}}
}
