package actors_test

import (
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

func TestMain(m *testing.M) {
	storage.RunHelper()
	os.Exit(m.Run())
}

// must is for set-up that has no reason to fail. A missing part fails, and is never skipped.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	kernel   = flag.String("kernel", "", "the `tree` to run the tests on, as when the runtime is carried to a new one")
	compiler = flag.String("cc", "", "its compiler")
	kconfig  = flag.String("kconfig", "", "more `options` for it, with spaces between them")

	cache = must(vmhost.DefaultCache())
	guest = sync.OnceValue(func() *vmhost.Guest {
		return must(vmhost.Host{Cache: cache, Progress: func(string) {}}.Build(context.Background(), *kernel,
			vmhost.BuildOptions{Compiler: *compiler, Kconfig: strings.Fields(*kconfig)}))
	})
	sites = sync.OnceValue(func() *messages.SiteTable { return must(guest().Sites()) })
)

func parse(text string) *messages.Program { return must(corpus.Parse("test", strings.NewReader(text))) }

func machine(t *testing.T, fs string) *vmhost.Machine {
	return must(guest().Machine(t.Context(), must(vmhost.FindFileSystem(fs))))
}

// A bench is the real guest and the checker, with nothing between them.
type bench struct {
	*vmhost.VM
	*analysis.Checker
}

func newBench(t *testing.T, fs string) bench { return benchOf(t, machine(t, fs), fs) }

func benchOf(t *testing.T, machine *vmhost.Machine, fs string) bench {
	vm := must(machine.Start(t.Context()))
	t.Cleanup(vm.Close)
	return bench{vm, analysis.NewChecker(fs, sites())}
}

func delays(seed uint64) *messages.Schedule { return corpus.Delays(rand.New(rand.NewPCG(seed, 0))) }

func (b bench) trace(t *testing.T, program *messages.Program, schedule *messages.Schedule) trace.Trace {
	result := must(b.Run(t.Context(), must(corpus.Flatten(program)), schedule))
	if err := result.Trace.Validate(); err != nil || result.Outcome != messages.Outcome_OUTCOME_COMPLETE {
		t.Fatalf("the run is %s (%v):\n%s", result.Outcome.Word(), err, result.Console)
	}
	return result.Trace
}

func (b bench) races(t *testing.T, program *messages.Program, schedule *messages.Schedule, wanted func(*messages.Race) bool) []*messages.Race {
	races := b.Check(b.trace(t, program, schedule), wanted)
	for _, race := range races {
		race.Program, race.Schedule = program, schedule
	}
	return races
}

// collision returns the first confirmed race that is good, or nil. It predicts under
// one schedule after another, and makes every try at each prediction that is wanted.
func (b bench) collision(t *testing.T, program *messages.Program, wanted, good func(*messages.Race) bool) *messages.Race {
	for seed := range uint64(40) {
		for _, predicted := range b.races(t, program, delays(seed), wanted) {
			var confirmed []*messages.Race
			for try := 0; try < analysis.Tries(predicted) && len(confirmed) == 0; try++ {
				schedule, _ := analysis.Confirmation([]*messages.Race{predicted}, try)
				confirmed = b.races(t, program, schedule, func(r *messages.Race) bool { return r.Confirmed && wanted(r) })
			}
			if i := slices.IndexFunc(confirmed, good); i >= 0 {
				return confirmed[i]
			}
		}
	}
	return nil
}

const busyProgram = `
1: fd = open("a", O_RDWR|O_CREAT, 0644)
1: write(fd, 8192)
2: mkdir("d", 0755)
3: fstat(fd)
2: fsync(fd)
3: ftruncate(fd, 100)`

func TestRunsRepeatByteForByte(t *testing.T) {
	program := parse(busyProgram)
	for _, fs := range vmhost.FileSystemNames() {
		t.Run(fs, func(t *testing.T) {
			one, another := newBench(t, fs), newBench(t, fs)
			first, different := one.trace(t, program, delays(1)), one.trace(t, program, delays(2))
			if !one.FastReset() {
				t.Error("the fast reset failed its check")
			}
			if !slices.Equal(first, one.trace(t, program, delays(1))) || !slices.Equal(first, another.trace(t, program, delays(1))) {
				t.Error("one schedule gave two traces")
			}
			if slices.Equal(first, different) {
				t.Error("two schedules gave one trace")
			}
			if got := first.Results(6); !slices.Equal(got, []int64{3, 8192, 0, 0, 0, 0}) {
				t.Errorf("the calls returned %v", got)
			}
			_, fsck, err := one.RunAndCheck(t.Context(), must(corpus.Flatten(program)), delays(1))
			if err != nil || (fsck == nil) != (fs == "tmpfs") || fsck.Output() != "" {
				t.Errorf("fsck says %v (%v)", fsck, err)
			}
		})
	}
}

func between(a, b string) func(*messages.Race) bool {
	return func(r *messages.Race) bool { return slices.Equal(r.Functions, []string{min(a, b), max(a, b)}) }
}

func TestABackgroundThreadIsConfirmedAndTracedBack(t *testing.T) {
	program := parse(`
1: fd = open("a", O_RDWR|O_CREAT, 0644)
1: fsync(fd)
2: mkdir("d", 0755)
2: mkdir("e", 0755)`)
	leadsBack := func(side *messages.Side) bool {
		return strings.HasPrefix(side.Context.Name, "jbd2/") && len(side.Causes) > 0 && side.Causes[len(side.Causes)-1].Context.Call != nil
	}
	if newBench(t, "ext4").collision(t, program, between("jbd2_journal_commit_transaction", "start_this_handle"), func(r *messages.Race) bool {
		return leadsBack(r.First) || leadsBack(r.Second)
	}) == nil {
		t.Error("no collision with the journal thread leads back to a system call")
	}
}

func TestAKnownRaceOfTmpfs(t *testing.T) {
	program := parse(string(must(os.ReadFile("../examples/create-and-stat.prog"))))
	if newBench(t, "tmpfs").collision(t, program, func(r *messages.Race) bool {
		return slices.Contains(r.Functions, "generic_fillattr") && strings.HasPrefix(r.Field, "inode.i_ctime")
	}, func(r *messages.Race) bool {
		return slices.ContainsFunc(slices.Concat(r.First.Stack, r.Second.Stack), func(f *messages.Frame) bool { return f.Function == "shmem_mknod" })
	}) == nil {
		t.Error("shmem_mknod is in no collision")
	}
}

// Each of these fields is shared, and correctly so, by means that a plain lockset does not see.
func TestCorrectSynchronisationStaysSilent(t *testing.T) {
	program := parse(`
1: a = open("a", O_RDWR|O_CREAT, 0644)
2: b = open("b", O_RDWR|O_CREAT|O_DIRECT, 0644)
1: fallocate(a, 0, 0, 1048576)
2: fallocate(b, 0, 0, 1048576)
1: fchmod(a, 0600)
2: fchmod(b, 0600)
3: mkdir("d", 0755)
3: rmdir("d")
2: pwrite(b, 4096, 0)
1: fsync(a)
2: syncfs(b)
3: rename("a", "c")
1: stat("c")`)
	for fs, fields := range map[string][]string{
		"ext4": {"journal_head.b_jcount", "ext4_sb_info.s_mb_last_group", "bh_lru.bhs[]", "iomap_dio.flags", "dentry.d_parent"},
		"xfs":  {"xfs_agf.agf_freeblks", "xfs_buf.b_log_item"},
	} {
		b, tempting, ablations := newBench(t, fs), map[string]bool{}, analysis.Ablations()
		for seed := range uint64(2) {
			run := b.trace(t, program, delays(seed))
			for _, race := range b.Predict(run, ablations[0]) {
				if race.HiddenBy == "" && slices.Contains(fields, race.Field) {
					t.Errorf("%s: %v on %s", fs, race.Functions, race.Field)
				}
			}
			for _, race := range b.Predict(run, ablations[len(ablations)-1]) {
				tempting[race.Field] = true
			}
		}
		if unshared := slices.DeleteFunc(fields, func(field string) bool { return tempting[field] }); len(unshared) > 0 {
			t.Errorf("%s: two contexts never touched %v", fs, unshared)
		}
	}
}
