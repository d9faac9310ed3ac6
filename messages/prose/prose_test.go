package prose_test

import (
	"testing"

	"github.com/fsrace/fsrace/messages/prose"
)

func TestPlurals(t *testing.T) {
	for want, got := range map[string]string{
		"0 runs":                 prose.Plural(0, "run"),
		"1 crash":                prose.Plural(uint64(1), "crash"),
		"1200 crashes":           prose.Plural(1200, "crash"),
		"2 VMs":                  prose.Plural(uint32(2), "VM"),
		"2 changed functions":    prose.Plural(2, "changed function"),
		"1 use after free":       prose.Plural(1, "use after free"),
		"3 uses after free":      prose.Plural(3, "use after free"),
		"this, that and another": prose.List([]string{"this", "that", "another"}),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
