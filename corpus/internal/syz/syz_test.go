package syz_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/corpus/internal/syz"
	"github.com/fsrace/fsrace/corpus/internal/text"
	"github.com/fsrace/fsrace/messages"
)

func read(lines string) (syz.Imported, error) { return syz.Import("p", strings.Split(lines, "\n")) }

func TestAsyncCallsTakeTurnsOnTwoMoreThreads(t *testing.T) {
	imported, err := read("sync()\nsync() (async)\nsync() (fail_nth: 1, async)\nsync() (async)\nsync() (rerun: 2)")
	want := []string{"1: sync()", "2: sync()", `3: fail_alloc("1")`, "3: sync()", "2: sync()", "1: sync()"}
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
	exported := syz.Export(programs[0], &messages.Schedule{MeanGap: 9, Holds: []*messages.Hold{{Pc: 1}}})
	if !slices.Equal(exported.Commented, []string{"power_cut"}) {
		t.Errorf("these are comments: %q", exported.Commented)
	}
	back, err := syz.Import("p", exported.Lines)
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
	exported := syz.Export(programs[0],
		&messages.Schedule{InTurn: true, SkipsUnmount: true, DiskLatencyUs: 500, Holds: []*messages.Hold{park}})
	back, err := syz.Import("p", exported.Lines)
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

func TestACallWithNoCounterpartIsWrittenStepByStep(t *testing.T) {
	programs, err := text.Parse("p", []string{
		`1: f = open("a", O_RDWR, 0)`, "1: m = mmap(MAP_SHARED, f, 0)", "1: store(m, 100, 8)", "1: write_many(f, 4096, 2)",
		"1: dedupe(f, 0, 4096, f, 8192)", "1: swap_file(f)",
	})
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join(syz.Export(programs[0], nil).Lines, "\n")
	for _, want := range []string{
		"mmap(&(0x7f0000820000/0x20000)=nil, 0x20000, 0x3, 0x11, r0, 0x0)", `&(0x7f0000820064)=""/8`,
		"pwrite64(r0, &(0x7f0000600000)=\"\", 0x1000, 0x3000) # fsrace step",
		`&(0x7f0000700000)="000000000000000000100000000000000100000000000000` + `00000000000000000020"/56`,
		"&(0x7f0000700018)=[r0]", `ioctl(r0, 0xc0189436, &(0x7f0000700000)="")`,
		`swapon(&AUTO='./a\x00', 0x0)`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s is not in\n%s", want, got)
		}
	}
}

func TestAFailedAllocationIsAPropertyOfItsThreadsNextCall(t *testing.T) {
	want := []string{"1: sync()", `2: fail_alloc("3")`, "1: sync()", "2: sync()"}
	programs, err := text.Parse("p", want)
	if err != nil {
		t.Fatal(err)
	}
	lines := syz.Export(programs[0], nil).Lines
	if got := strings.Join(lines, "\n"); !strings.HasSuffix(got, "sync() (fail_nth: 3, async)") || strings.Count(got, "fail_nth") != 1 {
		t.Errorf("got\n%s", got)
	}
	if back, err := syz.Import("p", lines); err != nil || !slices.Equal(text.Format(back.Prog), want) {
		t.Errorf("it comes back as %v: %v", back, err)
	}
}

func TestEveryIoctlOfOursIsImported(t *testing.T) {
	for _, s := range spec.Syscalls {
		for _, step := range s.Steps {
			if step.Number != unix.SYS_IOCTL {
				continue
			}
			imported, err := read(fmt.Sprintf("r0 = open(&AUTO='./a', 0x2, 0x0)\nioctl$ANY(r0, %#x, &AUTO)", step.Params[1].Min))
			if err != nil || slices.ContainsFunc(imported.Losses, func(l syz.Loss) bool { return !l.Kept }) {
				t.Errorf("%s: %v, %v", s.Name, imported.Losses, err)
			}
		}
	}
}

func TestCallsThatSyzkallerWritesOtherwise(t *testing.T) {
	imported, err := read(`mknodat(0xffffffffffffff9c, &AUTO='./plain\x00', 0x81a4, 0x0)
		mknod(&AUTO='./socket\x00', 0xc1a4, 0x0)
		mknod(&AUTO='./fifo\x00', 0x11a4, 0x0)
		r0 = openat(0xffffffffffffff9c, &AUTO='./plain\x00', 0x2, 0x0)
		ioctl$FS_IOC_SETFLAGS(r0, 0x40086602, &AUTO=0x80)
		io_setup(0x1, &AUTO=<r1=>0x0)
		io_submit(r1, 0x1, &AUTO=[&AUTO={0x0, 0x0, 0x0, 0x1, 0x0, r0, &AUTO="61", 0x1, 0x10}])
		r2 = syz_io_uring_setup(0x1, &AUTO, &AUTO=<r3=>0x0, &AUTO=<r4=>0x0)
		syz_io_uring_submit(r3, r4, &AUTO=@IORING_OP_WRITE={0x17, 0x0, 0x0, @fd=r0, 0x20, 0x0, 0x5})
		quotactl_fd$Q_GETQUOTA(r0, 0xffffffff80000701, 0x3e8, &AUTO)`)
	want := `1: fd1 = open("plain", O_RDONLY|O_CREAT|O_EXCL, 0644)
1: mknod("socket", S_IFSOCK)
1: fd2 = open("plain", O_RDWR, 0)
1: chattr(fd2, FS_NOATIME_FL)
1: aio(fd2, IOCB_CMD_PWRITE, 1, 16, 0)
1: uring(fd2, IORING_OP_WRITE, 5, 32, 0)
1: quota_get(fd2, GRPQUOTA, 1000)`
	if got := strings.Join(text.Format(imported.Prog), "\n"); err != nil || got != want || len(imported.Losses) != 1 {
		t.Errorf("%v, with the losses %v, and\n%s", err, imported.Losses, got)
	}
}
