package guesttest_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/baseline"
)

func TestAnOlderBaselineBlamesNoFunctionForItsBitLock(t *testing.T) {
	for line, blamed := range map[string]bool{
		"code fs/dcache.c 000000": false, "code fs/dcache.c 000000 hooks2": true,
	} {
		var b baseline.Baseline
		if err := b.Read("baseline", strings.NewReader(line)); err != nil {
			t.Fatal(err)
		}
		changed := b.Changed(sites(), nil)
		if !slices.Contains(changed, "d_alloc") || slices.Contains(changed, "d_alloc_parallel") != blamed {
			t.Errorf("with %q, d_alloc_parallel should be changed: %v", line, blamed)
		}
	}
}
