package sitestat_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/sitestat"
	"github.com/fsrace/fsrace/messages"
)

// initialising returns the lines of a transcript whose accesses count so.
func initialising(t *testing.T, lines ...string) (found []uint32) {
	for _, stat := range sitestat.Count(fixture.Plain(t, lines...)) {
		if stat.Initialising {
			found = append(found, stat.Pc)
		}
	}
	return found
}

func TestAnObjectIsStillNewWhenOthersLinkToIt(t *testing.T) {
	got := initialising(t,
		"a alloc x", "a write x", "b write x", "a write x +8", "a write x", "a return", "a write x +8")
	if !slices.Equal(got, []uint32{2, 4}) {
		t.Errorf("the lines %v are initialising", got)
	}
}

func TestTheUnmountTeachesNoRule(t *testing.T) {
	got := initialising(t, "a syscall", "a write x", "a return", "a syscall unmount", "a write x", "b write x")
	if !slices.Equal(got, []uint32{5}) {
		t.Errorf("the lines %v are initialising", got)
	}
}

func TestASharedHelperDoesNotNameEveryBitLockAfterItsFirst(t *testing.T) {
	lines := []string{"a alloc x", "a write x", "a write x +4", "a write x +8", "a lock x bit0", "a unlock x bit0"}
	sites := fixture.Lines(len(lines))
	copy(sites.LineText[2:], []string{
		"b->state = 0;", "b->size = 0;", "b->count = 0;",
		"bit_spin_lock(0, &b->state);", "clear_bit_unlock(bit, word);",
	})
	sites.Structs = []*messages.Struct{{}, {Name: "buffer", Size: 12, Members: []*messages.Member{
		{Name: "state", Size: 4}, {Name: "size", Offset: 4, Size: 4}, {Name: "count", Offset: 8, Size: 4},
	}}}
	run := fixture.Run(t, sites, lines...)
	got := []*messages.LockSite{sitestat.LockSite(run, 5), sitestat.LockSite(run, 6)}
	if got[0].Name != "buffer.state bit 0" || got[1].Name != "bit 0 of a word" {
		t.Errorf("got %v", got)
	}
}

func TestTheSpinlockWithinASemaphoreIsNotNamedAsThat(t *testing.T) {
	lines := []string{"a alloc x", "a write x", "a write x +4", "a write x +8", "a lock x +4", "a lock x +8"}
	sites := fixture.Lines(len(lines))
	copy(sites.LineText[2:], []string{"n->mode = 0;", "n->rwsem.count = 0;", "n->rwsem.wait_lock = 0;"})
	sites.Structs = []*messages.Struct{{}, {Name: "node", Size: 12, Members: []*messages.Member{
		{Name: "mode", Size: 4}, {Name: "rwsem", Offset: 4, Size: 8, Type: 2},
	}}, {Size: 8, Members: []*messages.Member{{Name: "count", Size: 4}, {Name: "wait_lock", Offset: 4, Size: 4}}}}
	run := fixture.Run(t, sites, lines...)
	if got := []string{run.LockName(5), run.LockName(6)}; !slices.Equal(got, []string{"node.rwsem", "a lock"}) {
		t.Errorf("got %q", got)
	}
}

func TestAWorkItemsPseudoLockIsNotNamedAfterWhatLayAtItsAddress(t *testing.T) {
	lines := []string{"a alloc x", "a write x", "a write x +4", "a write x +8", "a lock x +4 #1", "a lock x +4 #8"}
	sites := fixture.Lines(len(lines))
	copy(sites.LineText[2:], []string{"n->mode = 0;", "n->guard = 0;", "n->owner = 0;"})
	sites.Structs = []*messages.Struct{{}, {Name: "node", Size: 12, Members: []*messages.Member{
		{Name: "mode", Size: 4}, {Name: "guard", Offset: 4, Size: 4}, {Name: "owner", Offset: 8, Size: 4},
	}}}
	sites.RodataStart, sites.Rodata = 1, []byte("&class\x00(work_completion)(&w)\x00")
	run := fixture.Run(t, sites, lines...)
	if got := []string{run.LockName(5), run.LockName(6)}; !slices.Equal(got, []string{"node.guard", "(work_completion)(&w)"}) {
		t.Errorf("got %q", got)
	}
}

func TestAccessesAreCountedBySiteAndLocks(t *testing.T) {
	run := fixture.Run(t, fixture.Build("grow: x = 1;"),
		"a write x @1", "a lock m shared", "a write x @1", "a write y @1", "a unlock m", "b write x @1")
	var got []string
	for _, stat := range sitestat.Count(run) {
		got = append(got, fmt.Sprint(stat.Count, stat.Locks))
	}
	if !slices.Equal(got, []string{"2 []", "2 [a lock (shared)]"}) {
		t.Errorf("got %q", got)
	}
}

func TestASiteIsTouchedAgainOnlyUnderFewerLocks(t *testing.T) {
	sites := fixture.Build("grow: p->size = 1;")
	sites.Structs = []*messages.Struct{
		{}, {Name: "inode", Size: 4, Members: []*messages.Member{{Name: "size", Size: 4}}},
	}
	kernel := index.NewKernel("test", sites)
	if got := sitestat.Touches(kernel.Index(nil, fixture.Transcribe(t, "a write x @1"))); len(got) > 0 {
		t.Errorf("a run with no call touches %v", got)
	}
	for i, c := range []struct {
		before string
		want   int
	}{{"a lock m", 1}, {"a lock m", 0}, {"a edge", 1}, {"a lock m", 0}} {
		got := sitestat.Touches(kernel.Index(nil, fixture.Transcribe(t, "a syscall #2", c.before, "a write x @1")))
		if len(got) != c.want || len(got) == 1 && (got[0].Call != 2 || got[0].Site.Field != "inode.size") {
			t.Errorf("run %d touches %v", i, got)
		}
	}
}

func TestEachOrderOfLocksIsNewOnce(t *testing.T) {
	run := fixture.Plain(t, "a lock m shared", "b lock x", "a lock n", "a lock y", "a unlock y", "a unlock n", "a unlock m")
	var orders sitestat.LockOrders
	var got []string
	for _, order := range orders.Add(run) {
		got = append(got, fmt.Sprint(order.Outer.Pc, order.OuterShared, order.Inner.Pc))
	}
	if !slices.Equal(got, []string{"1 true 3", "3 false 4", "1 true 4"}) || len(orders.Add(run)) > 0 {
		t.Errorf("got %q", got)
	}
}
