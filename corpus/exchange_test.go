package corpus_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
)

func read(text string) (corpus.Imported, error) { return corpus.Import("p", strings.NewReader(text)) }

func repro(t testing.TB) string {
	text, err := os.ReadFile("testdata/repro.syz")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestImportKeepsFileCallsAndListsTheRest(t *testing.T) {
	const want = `1: fd1 = open("file0", O_RDWR|O_CREAT, 0777)
1: mkdir("dir0", 07777)
1: fd2 = opendir("dir0")
1: fd3 = open("dir0/file1", O_WRONLY|O_CREAT, 0)
2: write(fd1, 262144)
3: write(fd3, 48)
1: splice_read(fd1, 0, 256)
1: setxattr("file0", "user.x", 2, 0)
1: reflink_range(fd1, fd3, 4096, 8192, 0)
1: fail_alloc("3")
1: unlink("dir0/file1")
1: fd4 = open("bus", O_WRONLY|O_CREAT|O_TRUNC, 0)
1: map1 = mmap(MAP_SHARED, fd4, 0)`
	wantLosses := []string{
		`3 syz_mount_image false .* --fs ext4 --mount-options "data=journal,commit=5,nobarrier"`, "5 mkdir true its " +
			"mode of 0xffff is now 0xfff",
		"8 socket false fsrace has no such call", "9 write true its count of", "11 write false its descriptor is " +
			"not from", "12 pipe false",
		"17 unlink false .*must be a relative path", "18 rmdir false .*must be a relative path", "21 fcntl false " +
			"fsrace has no such call",
	}
	for name, text := range typings(repro(t)) {
		imported, err := read(text)
		if err != nil || len(imported.Programs) != 1 || format(t, imported.Programs[0]) != want ||
			len(imported.Losses) != len(wantLosses) {
			t.Fatalf("%s: %v, with the losses %v, and\n%s", name, err, imported.Losses, format(t, imported.Programs[0]))
		}
	}
	imported, _ := read(repro(t))
	for i, loss := range imported.Losses {
		if got := fmt.Sprintln(loss.Line, loss.Call, loss.Kept, loss.Reason); !matches(wantLosses[i], got) {
			t.Errorf("got %s", got)
		}
	}
}

// Two names may stand for one system call, so it is the executor's view that must be the same.
func sameInstructions(a, b *messages.Program) bool {
	x, _ := corpus.Flatten(a)
	y, _ := corpus.Flatten(b)
	return slices.EqualFunc(x, y, func(a, b *messages.Instruction) bool { return proto.Equal(a, b) })
}

func TestProgramsSurviveSyzkallersForm(t *testing.T) {
	calls := 0
	written := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		request := newEvolution(t, []string{"ext4", "btrfs", "f2fs"}[seed%3]).Next(random, 1)
		lines, _, err := corpus.ExportSyz(request.Program, request.Schedule)
		if err != nil {
			t.Fatal(err)
		}
		back, err := read(strings.Join(lines, "\n"))
		if err != nil || len(back.Losses) > 0 || !sameInstructions(back.Programs[0], request.Program) ||
			!proto.Equal(back.Schedule, request.Schedule) {
			t.Fatalf("seed %d: %v %v\n%s\n\ncame back as\n%s",
				seed, err, back.Losses, strings.Join(lines, "\n"), format(t, back.Programs[0]))
		}
		calls += len(request.Program.Calls)
		written += len(slices.DeleteFunc(lines, func(line string) bool { return line[0] == '#' }))
	}
	if written < calls/2 {
		t.Errorf("syzkaller would see only %d of %d calls", written, calls)
	}
}

func TestOnlyWhatNothingNeedsIsAsync(t *testing.T) {
	lines, warnings, _ := corpus.ExportSyz(mustParse(t, "1: sync()\n2: "+example[3:]+"\n1: power_cut()"), nil)
	want := `# fsrace 1:
sync()
# fsrace 2:
mkdirat(0xffffffffffffff9c, &AUTO='./d\x00', 0x1ed)
# fsrace 2:
r0 = openat(0xffffffffffffff9c, &AUTO='./d/a\x00', 0x42, 0x1a4)
# fsrace 3:
write(r0, &AUTO=""/4096, 0x1000) (async)
# fsrace 3:
stat(&AUTO='./d/a\x00', &AUTO) (async)
# fsrace 1: power_cut()`
	got := strings.Join(lines[1:], "\n")
	if got != want || len(warnings) != 1 || !strings.HasPrefix(warnings[0], "power_cut") {
		t.Errorf("got %q and\n%s", warnings, got)
	}
}

func TestTheShippedSeedsArePrimitives(t *testing.T) {
	seeds := corpus.Start()
	for _, seed := range seeds {
		if parts, err := corpus.Primitives(seed); err != nil || len(parts) != 1 {
			t.Errorf("%v:\n%s", err, format(t, seed))
		}
	}
	if len(seeds) < 20 {
		t.Errorf("there are %d", len(seeds))
	}
}

// Whatever is accepted must come back from its own text, and fit the executor.
func holds(t *testing.T, text string) {
	imported, err := read(text)
	if err != nil && !strings.HasPrefix(err.Error(), "p:") {
		t.Fatalf("the error names no file: %v", err)
	}
	for _, program := range imported.Programs {
		if again, err := parse(format(t, program)); err != nil || !proto.Equal(again, program) {
			t.Fatalf("%v:\n%s", err, format(t, program))
		}
		if _, err := corpus.Primitives(program); err != nil {
			t.Fatal(err)
		}
		lines, _, _ := corpus.ExportSyz(program, imported.Schedule)
		if _, err := read(strings.Join(lines, "\n")); err != nil {
			t.Fatalf("its export does not parse: %v", err)
		}
	}
}

func FuzzProgramText(f *testing.F) {
	f.Add(example + "\n---\n" + example)
	for _, seed := range corpus.Start()[:20] {
		f.Add(format(f, seed))
	}
	f.Fuzz(holds)
}

func FuzzSyzText(f *testing.F) {
	f.Add(repro(f))
	for _, seed := range corpus.Start()[:20] {
		lines, _, _ := corpus.ExportSyz(seed, &messages.Schedule{Seed: 1, MeanGap: 2})
		f.Add(strings.Join(lines, "\n"))
	}
	f.Fuzz(func(t *testing.T, text string) { holds(t, "sync()\n"+text) })
}

func TestImportHasALimit(t *testing.T) {
	if _, err := read(strings.Repeat("sync()\n", 5<<20)); err == nil || !strings.Contains(err.Error(), "32 MiB") {
		t.Errorf("got %v", err)
	}
}
