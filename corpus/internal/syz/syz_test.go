package syz_test

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/corpus/internal/syz"
	"github.com/fsrace/fsrace/corpus/internal/text"
	"github.com/fsrace/fsrace/messages"
)

func read(lines string) (syz.Imported, error) { return syz.Import("p", strings.Split(lines, "\n")) }

func TestAsyncCallsTakeTurnsOnTwoMoreThreads(t *testing.T) {
	imported, err := read("sync()\nsync() (async)\nsync() (fail_nth: 1, async)\nsync() (async)\nsync() (rerun: 2)")
	want := []string{"1: sync()", "2: sync()", "3: sync()", "2: sync()", "1: sync()"}
	if got := text.Format(imported.Prog); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestACallIsLostWithItsDescriptor(t *testing.T) {
	imported, err := read("r0 = socket(0x1, 0x1, 0x0)\nfsync(r0)\nsync()")
	want := []syz.Loss{
		{Line: 1, Call: "socket", Reason: "fsrace has no such call"},
		{Line: 2, Call: "fsync", Reason: "its descriptor is not from a call that was kept"},
	}
	if err != nil || len(imported.Prog) != 1 || !slices.Equal(imported.Losses, want) {
		t.Errorf("got %d calls, %v, %v", len(imported.Prog), imported.Losses, err)
	}
}

func TestAnExportKeepsOddNamesAndDelaysButNoHolds(t *testing.T) {
	want := []string{`2: mkdir("it's \\ é", 0755)`, "1: power_cut()"}
	programs, err := text.Parse("p", want)
	if err != nil {
		t.Fatal(err)
	}
	lines, commented := syz.Export(programs[0], &messages.Schedule{MeanGap: 9, Holds: []*messages.Hold{{Pc: 1}}})
	if !slices.Equal(commented, []string{"power_cut"}) {
		t.Errorf("these are comments: %q", commented)
	}
	back, err := syz.Import("p", lines)
	got := text.Format(back.Prog)
	if err != nil || !slices.Equal(got, want) || !proto.Equal(back.Schedule, &messages.Schedule{MeanGap: 9}) {
		t.Errorf("got %q under %v, %v", got, back.Schedule, err)
	}
}

func TestAnExportKeepsTurnsButNoParks(t *testing.T) {
	programs, err := text.Parse("p", []string{"1: sync()"})
	if err != nil {
		t.Fatal(err)
	}
	park := &messages.Hold{Pc: 1, Mode: messages.HoldMode_HOLD_MODE_PARK, Until: 1}
	lines, _ := syz.Export(programs[0],
		&messages.Schedule{InTurn: true, SkipsUnmount: true, DiskLatencyUs: 500, Holds: []*messages.Hold{park}})
	back, err := syz.Import("p", lines)
	if err != nil || !proto.Equal(back.Schedule, &messages.Schedule{InTurn: true, DiskLatencyUs: 500}) {
		t.Errorf("got %v, %v", back.Schedule, err)
	}
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	for lines, want := range map[string]string{
		"sync()\nfsync(r0":                      "p:2: expected a comma or ), and found the end of the line",
		"sync()\n\nmkdir(&AUTO='a, 0x0)":        "p:3: expected a character",
		`write(r0, &AUTO="xyz", 0x1)`:           "p:1: expected pairs of hexadecimal digits",
		"close(fd)":                             "p:1: expected a number, a result such as r0",
		"sync() sync()":                         "p:1: expected the end of the line",
		"f(" + strings.Repeat("{", 1<<20):       "p:1: the arguments nest too deeply",
		"sync()\n# fsrace 1: sink()":            `p:2: "sink" is not a known call`,
		"sync()\n# fsrace schedule: nap_us:1e9": "p:2: this is no schedule",

		"# fsrace schedule: disk_latency_us:4000000000": "p:1: this is no schedule",
	} {
		if _, err := read(lines); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", lines, err, want)
		}
	}
}
