package jobs

import (
	"testing"

	"github.com/fsrace/fsrace/analysis/finding"
)

func TestANightlyJobCountsEachKindUnderItsName(t *testing.T) {
	shown := finding.Census{"data-race": 5, "deadlock": 2, "use-after-free": 1}
	const want = "0 of 1 use after free, 1 of 2 deadlocks and 0 of 5 races"
	if got := shares(finding.Census{"deadlock": 1}, shown); got != want {
		t.Errorf("got %q", got)
	}
	if got := shares(nil, nil); got != "0 findings" {
		t.Errorf("of none: got %q", got)
	}
}
