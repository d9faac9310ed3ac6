package oops_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/internal/oops"
	"github.com/fsrace/fsrace/messages"
)

func TestTheMessageEndsWithTheHeadline(t *testing.T) {
	console := "1\n2\n3\n4\n5\n6\n\n7\nCPU: 1 UID: 0\n f+0x1/0x2\n </TASK>\n------------[ cut here ]------------\nkernel BUG at fs/a.c:3! more\nRAX: 0\n"
	if got := strings.Join(oops.Message(console), "|"); got != "2|3|4|5|6|7|kernel BUG at fs/a.c:3! more" {
		t.Errorf("got %q", got)
	}
	if got := oops.Message("task:a state:D"); got != nil {
		t.Errorf("a hang says %q", got)
	}
}

func TestAFailureInTheLibraryIsItsCallers(t *testing.T) {
	stack := []*messages.Frame{
		{Function: "__list_del_entry_valid", File: "lib/list_debug.c"},
		{Function: "list_del", File: "include/linux/list.h", Inlined: true},
		{Function: "put", File: "fs/demo.c"},
	}
	if got := oops.Fault(stack); len(got) != 2 {
		t.Errorf("got %v", got)
	}
	if got := oops.Waiter(stack); got != stack[2] {
		t.Errorf("the waiter is %v", got)
	}
}

func TestAStackIsReadWithItsSourceLines(t *testing.T) {
	sites := fixture.Build("put: a--;", "put: WARN_ON(a);", "drop: put();")
	title, stack := oops.Crash(sites, fixture.Warning(sites, 2, 3).Console+" put+0x1/0x20\n")
	if title != "WARNING: at fs/demo.c:2 put" || len(stack) != 2 || stack[0].Line != 2 || stack[1].Text != "put();" {
		t.Errorf("got %q with %v", title, stack)
	}
}

func TestOnlyAHangsTitleHasWaiters(t *testing.T) {
	for title, want := range map[string]string{
		"hang in a / b": "[a b] true", "deadlock in a": "[a] true", "hang": "[] true", "BUG in a": "[] false",
	} {
		if got := fmt.Sprint(oops.Waiters(title)); got != want {
			t.Errorf("%s: got %s", title, got)
		}
	}
}
