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
	var written strings.Builder
	if err := read(t, merged).Write(&written); err != nil {
		t.Fatal(err)
	}
	if _, lines, _ := strings.Cut(written.String(), "\n"); lines != known {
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
