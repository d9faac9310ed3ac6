package guesttest_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/runner"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
)

// plantedFS is that of planted_results.c. Its fsck looks at the count of blocks of the two files of the case "charge".
var plantedFS = vmhost.FileSystem{
	Name: "plantedfs", Size: 1 << 20, Mkfs: []string{"true"},
	Fsck: []string{"sh", "-c", `for head in 32768 40960; do
		blocks=$(($(od -An -tu1 -j$head -N1 "$0")))
		[ $blocks -le 1 ] || { echo "file at $head has $blocks blocks"; exit 4; }
	done`},
}

var plantedBreaches = map[string]struct{ calls, title, text string }{
	"append": {
		"1: pwritev2(fd, 50, 0, RWF_APPEND)\n2: pwritev2(fd, 50, 0, RWF_APPEND)",
		"wrong size after the calls, if write is parked for write",
		`After the calls, the size of "append racy" is 100. Each order of them leaves 200.`,
	},
	"shrink": {
		"1: pwrite(fd, 100, 0)\n1: pread(fd, 100, 0)\n2: fallocate(fd, 0, 0, 1)",
		"wrong contents from read, if read is parked for fallocate",
		"Of what pread(fd1, 100, 0) returned, bytes 0 to 99 are zeros. Each order of the calls gives",
	},
	"charge": {
		"1: pwrite(fd, 100, 0)\n2: pwrite(fd, 100, 0)",
		"damaged image after an unmount: file at N has N blocks, if write is parked for write",
		"finds the image damaged",
	},
	"clean": {
		"1: pwrite(fd, 100, 0)\n1: fsync(fd)\n2: pwrite(fd, 30, 50)",
		"wrong contents after a remount, if fsync is parked for write",
		`After a remount, bytes 50 to 77 of "clean racy" are what pwrite(fd1, 100, 0) wrote.`,
	},
	"busy": {
		"1: fsync(fd)\n2: fsync(fd)",
		"wrong result from fsync, if fsync is parked for fsync",
		"fsync(fd1) returned EIO.",
	},
	"flush": {
		"1: pwrite(fd, 100, 0)\n1: fsync(fd)",
		"wrong size after a power cut",
		`fsync(fd1) returned, and after a power cut the size of "flush racy" is 0. It should be 100.`,
	},
	"early": {
		"1: pwrite(fd, 100, 0)\n1: fsync(fd)",
		"wrong contents after a power cut, if the I/O of write is parked for fsync",
		`fsync(fd1) returned, and after a power cut bytes 0 to 99 of "early racy" are zeros`,
	},
	"stale": {
		"1: fallocate(fd, 0, 100, 1)\n1: pread(fd, 100, 0)",
		"free space shown from read",
		"bytes 0 to 99 are what the disk's free space held",
	},
	"tail": {
		"1: pwrite(fd, 96, 0)\n1: ftruncate(fd, 16)\n1: pwrite(fd, 1, 200)",
		"wrong contents after the calls",
		`bytes 16 to 95 of "tail racy" are what pwrite(fd1, 96, 0) wrote. ftruncate(fd1, 16) had cut those off.`,
	},
}

func plantedBreach(name, form string) *messages.Program {
	return parse("1: fd = open(\"" + name + " " + form + "\", O_RDWR, 0)\n" + plantedBreaches[name].calls)
}

func TestPlantedBreachesAreFound(t *testing.T) {
	b := benchOn(t, plantedFS)
	for name, want := range plantedBreaches {
		t.Run(name, func(t *testing.T) {
			found := b.search(t, plantedBreach(name, "racy"))
			if found.GetTitle() != want.title || !strings.Contains(found.Breach.Text, want.text) {
				t.Errorf("found %q: %s", found.GetTitle(), found.GetBreach().GetText())
			}
			if found := b.search(t, plantedBreach(name, "twin")); found != nil {
				t.Errorf("the twin gives %q: %s", found.Title, found.Breach.GetText())
			}
		})
	}
}

func TestABreachThatNeedsNoParkIsNamedByItsRareCall(t *testing.T) {
	b := benchOn(t, plantedFS)
	found := b.search(t, parse(`
		1: fd = open("stale racy", O_RDWR, 0)
		1: fchmod(fd, 0600)
		1: zero_range(fd, 100, 1)
		1: futimens(fd, 1)
		1: pread(fd, 100, 0)`))
	if got := found.GetTitle(); got != "free space shown from read, with zero_range" {
		t.Errorf("found %q", got)
	}
}

func TestABreachIsMinimisedAndReplayed(t *testing.T) {
	b := benchOn(t, plantedFS)
	program := plantedBreach("append", "racy")
	program.Calls = append(program.Calls, parse("3: stat(\".\")\n3: statfs(\".\")").Calls...)
	found := b.search(t, program)
	var minimised *messages.Minimised
	err := b.session().Seek(t.Context(), "", func(string) {}, func(run verdict.Runner) {
		minimised = verdict.Minimise(run, found, sites())
	})
	if err != nil || len(minimised.Smallest().Program.Calls) != 3 || minimised.Hits != minimised.Runs {
		t.Errorf("got %v and %v", minimised, err)
	}
}

func inspected(cuts uint32) *messages.Schedule {
	return &messages.Schedule{InTurn: true, Inspection: &messages.Inspection{Thorough: true, Cuts: cuts}}
}

// f2fs has a bug: the first fsync after a mount does not wait for its node to be written. So that one has nothing to lose.
const everyWayToWrite = `
1: old = open("aged/holes", O_RDWR, 0)
1: futimens(old, 1)
1: fsync(old)
1: fd = open("a", O_RDWR|O_CREAT, 0644)
1: write(fd, 20000)
1: fsync(fd)
2: direct_write("a", 4096, 8192)
2: aio(fd, IOCB_CMD_PWRITE, 100, 100, RWF_DSYNC)
2: uring(fd, IORING_OP_WRITE, 30, 12000, 0)
1: map = mmap(MAP_SHARED, fd, 0)
1: store(map, 4096, 100)
1: msync(map, MS_SYNC)
3: splice_write(fd, 65536, 512)
3: setxattr("a", "user.a", 300, 0)
3: getxattr("a", "user.a")
3: link("a", "aged/b")
3: pread(fd, 65536, 0)
3: reflink(old, fd)
3: fsync(old)`

var everyWitness = []string{"errors", "provenance", "serial-orders", "remount", "fsck", "power-cut"}

func TestSoundFileSystemsPassEveryWitness(t *testing.T) {
	for _, fs := range []string{"ext4", "xfs", "btrfs", "f2fs"} {
		t.Run(fs, func(t *testing.T) {
			got := benchOn(t, aged(fs, "default").FileSystem).run(t, parse(everyWayToWrite), inspected(8)).Inspected
			if len(got.Breaches) > 0 || !slices.Equal(got.Judged, everyWitness) || got.Reruns < 3 {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestACompressedClusterAfterALargeHoleIsNoDamage(t *testing.T) {
	program := parse("1: fd = open(\"a\", O_RDWR|O_CREAT, 0644)\n1: pwrite(fd, 65536, 5368709120)")
	got := benchOn(t, aged("f2fs", "compression").FileSystem).run(t, program, inspected(0)).Inspected
	if len(got.Breaches) > 0 || !slices.Contains(got.Judged, messages.ByRemount) {
		t.Errorf("got %v", got)
	}
}

func TestASurveyLeavesAUserItsCredentials(t *testing.T) {
	program := parse(`1: chmod(".", 0777)
		1: seteuid(70000)
		1: fd = tmpfile(".", 0600)
		1: pwrite(fd, 100, 0)
		1: linkfd(fd, "a")
		1: fsync(fd)`)
	got := benchOn(t, aged("ext4", "default").FileSystem).run(t, program, inspected(1)).Inspected
	if len(got.Breaches) > 0 || !slices.Equal(got.Judged, everyWitness) {
		t.Errorf("got %v", got)
	}
}

func TestAWorkersMachineHasEveryWitnessToo(t *testing.T) {
	ctx, target := t.Context(), aged("ext4", "default")
	spec, files, err := must(guest().Machine(ctx, target.FileSystem)).Spec()
	actortest.Check(t, err)
	worker := vmhost.Host{Cache: t.TempDir(), Progress: func(string) {}}
	machine, _, err := worker.FetchMachine(ctx, vmhost.SharedMachine{
		Campaign: must(target.Identify(guest(), nil)), Spec: spec, Catalog: vmhost.Builtin(),
		Fetch: func(_ context.Context, hash string) ([]byte, error) { return os.ReadFile(files[hash]) },
		Warn:  func(line string) { t.Error(line) },
	})
	actortest.Check(t, err)
	vm := must(machine.Start(ctx))
	defer vm.Close()
	finished, _, err := runner.Run(ctx, vm, &messages.RunRequested{Program: parse(everyWayToWrite), Schedule: inspected(1)})
	if err != nil || !slices.Equal(finished.Inspected.Judged, everyWitness) {
		t.Errorf("got %v, %v", finished.GetInspected(), err)
	}
}

func TestWhatIsNotPromisedIsCounted(t *testing.T) {
	const opensOnlyIfCached = `stat("lost+found")
		1: drop_caches("3")
		1: cold = openat2("lost+found", RESOLVE_CACHED)
		1: close(cold)`
	b := newBench(t, "ext4")
	for calls, want := range map[string]string{
		`remount(0, "nobarrier")`:    "power-cut: mount option",
		"ext4_swap_boot(fd)":         "serial-orders: destroying call",
		opensOnlyIfCached:            "serial-orders: refusal",
		"close(fd)\n1: write(fd, 1)": "serial-orders: closed descriptor",
		"map = mmap(MAP_SHARED, fd, 0)\n1: store(map, 100, 100)": "serial-orders: store past the end",
	} {
		program := parse("1: fd = open(\"a\", O_RDWR|O_CREAT, 0644)\n1: write(fd, 100)\n1: fsync(fd)\n1: " + calls)
		got := b.run(t, program, inspected(1)).Inspected
		if len(got.Breaches) > 0 || !slices.Contains(got.Unjudged, want) {
			t.Errorf("%s gives %v", calls, got)
		}
	}
}

func TestABreachIsNamedByTheOneCallOfAThreadThatItNeeds(t *testing.T) {
	b, program := benchOn(t, plantedFS), plantedBreach("append", "racy")
	program.Calls = append(program.Calls, parse(`2: stat(".")`).Calls...)
	if got := b.search(t, program).GetTitle(); got != plantedBreaches["append"].title {
		t.Errorf("found %q", got)
	}
}
