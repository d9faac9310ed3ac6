package archiver

import (
	"fmt"
	"testing"

	"github.com/fsrace/fsrace/messages/trace"
)

func TestASiteIsNewOnlyOnce(t *testing.T) {
	var s storedSites
	clash := trace.PC(1 + len(s.recent)) // takes the place of site 1 among the recent ones
	records := trace.Trace{
		{Kind: trace.Access, PC: 1}, {Kind: trace.Access, PC: clash}, {Kind: trace.Access, PC: 1},
		{Kind: trace.Lock, PC: 2, Size: 7}, {Kind: trace.Lock, PC: 2, Size: 7}, {Kind: trace.Lock, PC: 2, Size: 8},
	}
	for _, c := range []struct {
		sound bool
		want  string
	}{{false, "[1 16385] []"}, {true, "[] [3 5]"}, {true, "[] []"}} {
		got := fmt.Sprint(s.add(records, c.sound))
		if got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
