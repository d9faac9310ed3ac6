package analysis_test

import (
	"slices"
	"testing"

	"github.com/fsrace/fsrace/analysis"
)

// initialising returns the lines of a transcript whose accesses count so.
func initialising(t *testing.T, lines ...string) (found []uint32) {
	for _, stat := range analysis.NewChecker("test", sitesFor(len(lines))).Census(transcribe(t, lines)) {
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
