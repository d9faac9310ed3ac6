package bus_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
)

func TestALeaseIsForOneWorkFolder(t *testing.T) {
	ctx := t.Context()
	b := connect(t)
	entry := func(folder, process string) *messages.Coordinator {
		return &messages.Coordinator{
			Campaign: &messages.Campaign{Id: campaign}, WorkFolder: folder,
			Process: &messages.Process{Id: process, Host: folder},
		}
	}
	expectHolder := func(process string) {
		t.Helper()
		holder, err := b.Holder(ctx, campaign)
		check(t, err)
		if holder.GetProcess().GetId() != process || (holder == nil) != (process == "") {
			t.Errorf("the holder is %v, want %q", holder, process)
		}
	}
	expectHolder("")
	check(t, b.Claim(ctx, entry("here", "killed")))
	check(t, b.Claim(ctx, entry("here", "restarted")))
	check(t, b.Resign(ctx, entry("there", "other")))
	err := b.Claim(ctx, entry("there", "other"))
	if !errors.Is(err, bus.ErrBusy) || !strings.Contains(err.Error(), "on here") {
		t.Errorf("a second coordinator gets %v", err)
	}
	expectHolder("restarted")
	check(t, b.Resign(ctx, entry("here", "restarted")))
	expectHolder("")
	check(t, b.Claim(ctx, entry("there", "other")))
	expectHolder("other")
}
