package conflict_test

import (
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/oracle"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/conflict"
)

func TestDroppingABitLockChangesNoOtherBit(t *testing.T) {
	lines := []string{"a lock x bit0", "a write x", "a unlock x bit0", "b read x marked"}
	sites := fixture.Lines(len(lines))
	sites.Names[2] = "__clear_bit_unlock"
	// After the read's hook: mov (%rbx),%eax; cmp $1,%eax; ja +0; xor %eax,%eax; ret
	sites.CodeStart = 4
	sites.Code = []byte{0x8b, 0x03, 0x83, 0xf8, 0x01, 0x77, 0x00, 0x31, 0xc0, 0xc3}
	races := analysis.Check(fixture.Run(t, sites, lines...), oracle.Everything)
	if len(races) != 1 || races[0].HiddenBy != "other-bits" {
		t.Errorf("got %v", races)
	}
}

func TestTheFirstRuleThatAppliesHidesAConflict(t *testing.T) {
	for want, lines := range map[string][]string{
		"":               {"a write x", "b read x"},
		"data_race":      {"a write x unchanged", "b read x data_race"},
		"sequence-count": {"a write x in_sequence unchanged", "b read x in_sequence"},
		"same-value":     {"a write x unchanged", "b read x"},
	} {
		run := conflict.Of(fixture.Plain(t, lines...))
		if got := run.Conflict(run.Predict(0)[0]).HiddenBy(); got != want {
			t.Errorf("%q is hidden by %q, and not by %q", lines, got, want)
		}
	}
}

func TestACollisionShowsEvidence(t *testing.T) {
	for want, lines := range map[string][]string{
		"unmarked-read: A reads plainly": {"a read x held", "b write x marked", "a read x"},
		"half-marked: B writes plainly":  {"a read x marked held", "b write x", "a read x marked"},
		"use-after-free: A touched":      {"b alloc x", "a read x held", "b write x", "b free x", "a read x"},
	} {
		run := conflict.Of(fixture.Plain(t, lines...))
		got := run.Conflict(run.Collisions()[0]).Evidence()[0]
		fixture.Contains(t, got.Kind+": "+got.Text, want)
	}
}

func TestOfMeetingsThatAreAlikeTheClosestIsKept(t *testing.T) {
	run := conflict.Of(fixture.Run(t, fixture.Build("grow: x++;", "peek: y = x;"),
		"a lock m", "a write x @1", "a write x @1", "a unlock m", "b lock m", "b read x @2", "b read y @2"))
	got := run.Meetings(func(side int, a conflict.Access) bool { return a.Writes() == (side == 0) })
	if len(got) != 1 || got[0].First != 3 || !got[0].Excluded {
		t.Errorf("got %+v", got)
	}
}
