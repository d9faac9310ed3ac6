package baseline_test

import (
	"strings"
	"testing"

	"github.com/fsrace/fsrace/actors/internal/baseline"
	"github.com/fsrace/fsrace/actors/internal/hunt"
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
		want                           hunt.Blame
	}{
		{"inode.size", "grow", "peek", "grow", hunt.Old},
		{"inode.size", "grow", "glance", "glance", hunt.NewReader},
		{"inode.size", "shrink", "peek", "shrink", hunt.NewWriter},
		{"inode.size", "shrink", "peek", "peek", hunt.NewReader},
		{"inode.size", "grow", "careful caller", "caller", hunt.DroppedLock},
		{"inode.mode", "grow", "peek caller", "caller", hunt.NewField},
		{"inode.mode", "grow", "peek", "elsewhere", hunt.Overlooked},
	} {
		race := &messages.Race{Fs: "ext4", Field: c.field, First: side(trace.Write, c.writer, "inode.lock"), Second: side(trace.Read, c.reader)}
		if got := read(t, known).Blame(race, []string{c.changed}); got != c.want {
			t.Errorf("%+v is blamed as %q", c, got)
		}
	}
}

func TestAMergeThatKeepsBothSidesLosesNothing(t *testing.T) {
	merged := "\ufeffrace\text4  inode.size write:grow read:peek OPEN\r\n" + known + "code fs/a.c 1b1b1b\n\n# a remark\n" + known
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
		if err := new(baseline.Baseline).Read("baseline", strings.NewReader(known+line)); err == nil || !strings.HasPrefix(err.Error(), want) {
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
	learnt.AddCrash("ext4", "Kernel panic: CPU #N at fs/a.c:7", nil)
	learnt.SetBuild("before")
	for _, c := range []struct {
		baseline, fs, kernel, title, changed string
		want                                 hunt.Blame
	}{
		{written(t, &learnt), "ext4", "after", "Kernel panic: CPU #N at fs/a.c:9", "grow", hunt.Old},
		{written(t, &learnt), "xfs", "after", "Kernel panic: CPU #N at fs/a.c:9", "grow", hunt.NewCrash},
		{written(t, &learnt), "ext4", "after", "hang in sync", "", hunt.NewCrash},
		{written(t, &learnt), "ext4", "before", "hang in sync", "", hunt.Overlooked},
		{"crash ext4 WARNING: at fs/a.c:7 grow # typed", "ext4", "after", "WARNING: at fs/a.c:8 grow", "grow", hunt.Old},
		{known, "ext4", "after", "hang in sync", "grow", hunt.NewCrash},
		{known, "ext4", "after", "hang in sync", "", hunt.Overlooked},
	} {
		campaign := &messages.Campaign{Fs: c.fs, Kernel: c.kernel}
		if got := read(t, c.baseline).BlameCrash(campaign, c.title, nil, strings.Fields(c.changed)); got != c.want {
			t.Errorf("%+v is blamed as %q", c, got)
		}
	}
}
