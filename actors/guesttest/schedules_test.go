package guesttest_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// switches counts how often the accesses pass from one context to another.
func switches(run trace.Trace) (n int) {
	var last trace.ContextID
	for _, r := range run {
		if r.Kind == trace.Access && r.Context != last {
			n, last = n+1, r.Context
		}
	}
	return n
}

func TestEachUnitOfDelayInterleaves(t *testing.T) {
	b, program := newBench(t, "tmpfs"), parse(`
1: mkdir("a", 0755)
2: mkdir("b", 0755)
3: stat(".")
1: rmdir("a")
2: rmdir("b")`)
	seen := []trace.Trace{b.trace(t, program, nil)}
	for unit := range messages.DelayUnit(len(messages.DelayUnit_name)) {
		run := b.trace(t, program, &messages.Schedule{MeanGap: 3, MaxDelay: 1, Unit: unit})
		isSame := func(other trace.Trace) bool { return slices.Equal(other, run) }
		if switches(run) <= switches(seen[0]) || slices.ContainsFunc(seen, isSame) {
			t.Errorf("delays per %v gave %d switches against %d with none, or the trace of another unit",
				unit, switches(run), switches(seen[0]))
		}
		seen = append(seen, run)
	}
}

// duringCommit counts the calls that return while the journal thread is within its first commit.
func duringCommit(run trace.Trace) (calls int) {
	var inCommit []int
	for seq, r := range run {
		if r.Kind == trace.Return && r.Size == 1 {
			break
		}
		if r.Kind == trace.Call && sites().Function(uint32(r.PC)) == "jbd2_journal_commit_transaction" {
			inCommit = append(inCommit, seq)
		} else if r.Kind == trace.Return && len(inCommit) > 0 {
			calls++
		}
	}
	return calls
}

func TestTheJournalThreadIsDelayedOnItsOwn(t *testing.T) {
	text := "1: fd = open(\"a\", O_RDWR|O_CREAT, 0644)\n1: fsync(fd)"
	for range 30 {
		text += "\n2: usleep(500)"
	}
	b, calls := newBench(t, "ext4"), map[messages.Delayed]int{}
	const program, background = messages.Delayed_DELAYED_PROGRAM, messages.Delayed_DELAYED_BACKGROUND
	for _, delayed := range []messages.Delayed{program, background} {
		schedule := &messages.Schedule{MeanGap: 100, MaxDelay: 1, NapUs: 200, Delayed: delayed}
		calls[delayed] = duringCommit(b.trace(t, parse(text), schedule))
	}
	if calls[background] < 2*calls[program]+4 {
		t.Errorf("the calls that one commit spans: %v", calls)
	}
}

// comesFirst reports whether another context touches at second what one last touched at first.
func comesFirst(run trace.Trace, first, second uint32) bool {
	touched := map[trace.Addr]trace.ContextID{}
	return slices.ContainsFunc(run, func(r trace.Record) bool {
		by, known := touched[r.Addr]
		if r.Kind == trace.Access && uint32(r.PC) == first {
			touched[r.Addr] = r.Context
		}
		return r.Kind == trace.Access && uint32(r.PC) == second && known && by != r.Context
	})
}

func TestReversalsBringOrdersThatWereUnseen(t *testing.T) {
	b, program := newBench(t, "ext4"), parse(busyProgram)
	run := b.run(t, program, delays(1))
	var seen coverage.Set
	seen.Add(coverage.Of(run.Trace))
	var tried, turned, newAliases int
	var reversals []*messages.Reversal
	for seed := range uint64(3) {
		reversals = append(reversals, race.Reversals(run, rand.New(rand.NewPCG(seed, 0)), seen.HasAlias)...)
	}
	for _, reversal := range reversals {
		if reversal.Ordered || comesFirst(run.Trace, reversal.First, reversal.Second) {
			continue // between two accesses that something orders
		}
		schedule := proto.CloneOf(delays(1))
		schedule.Holds = reversal.Holds
		again := b.trace(t, program, schedule)
		tried++
		if comesFirst(again, reversal.First, reversal.Second) {
			turned++
		}
		pair := coverage.Pair(trace.PC(reversal.First), trace.PC(reversal.Second))
		if slices.Contains(coverage.Of(again).Aliases, pair) {
			newAliases++
		}
	}
	if turned*4 < tried || newAliases == 0 {
		t.Errorf("%d of %d turned round, and %d became alias pairs", turned, tried, newAliases)
	}
}

func TestAConfirmationEndsEarlyAndItsTrialsDoNot(t *testing.T) {
	text := "1: fd = open(\"a\", O_RDWR|O_CREAT, 0644)\n1: write(fd, 8192)\n2: fstat(fd)"
	for range 20 {
		text += "\n1: pwrite(fd, 65536, 0)\n1: ftruncate(fd, 0)"
	}
	b, program := newBench(t, "xfs"), parse(text)
	wanted := between("xfs_bmapi_reserve_delalloc", "xfs_vn_getattr")
	collided := b.collision(t, program, wanted, func(r *messages.Race) bool {
		return slices.Contains(b.trace(t, program, r.Schedule).Results(43), trace.NotReturned)
	})
	if collided == nil {
		t.Fatal("no confirmation ended early")
	}
	for _, trial := range race.Trials(collided) {
		run := b.run(t, program, trial.Schedule)
		if slices.Contains(run.Trace.Results(43), trace.NotReturned) || !race.Collides(run, trial.Trial.Hold) {
			t.Errorf("a trial ended early, or did not collide: %v", run.Trace.Results(43))
		}
	}
}

func TestBlocksAreCountedAndCallsCredited(t *testing.T) {
	b := newBench(t, "tmpfs")
	var seen coverage.Set
	seen.Add(coverage.Of(b.trace(t, parse("1: mkdir(\"d\", 0755)\n1: stat(\"d\")"), nil)))
	run := b.trace(t, parse("1: mkdir(\"d\", 0755)\n1: symlink(\"d\", \"s\")\n1: stat(\"d\")"), nil)
	credits := coverage.Credits(run, seen.Lacks(coverage.Of(run)))
	most := slices.MaxFunc(credits, func(a, b *messages.Credit) int { return int(a.Branches) - int(b.Branches) })
	if most.Call != 1 {
		t.Errorf("the credits are %v", credits)
	}

	seen.Add(coverage.Of(run))
	tallies, reached := seen.Blocks(sites()), map[trace.PC]bool{}
	for _, r := range run {
		if r.Kind == trace.Edge && sites().Function(uint32(r.PC)) == "shmem_symlink" {
			reached[r.PC] = true
		}
	}
	own := tallies[slices.IndexFunc(tallies, func(t coverage.Tally) bool { return t.Function == "shmem_symlink" })]
	xfs := coverage.Sum(tallies, "fs/xfs/")
	if own.Reached != len(reached) || own.Reached == 0 || own.Blocks <= own.Reached ||
		xfs.Reached != 0 || xfs.Blocks == 0 {
		t.Errorf("%+v for %d blocks in the trace, and XFS has %+v", own, len(reached), xfs)
	}
}

// Whoever reads before joining a transaction comes before its commit, which waits for
// all that have joined. So no run predicts the race, and yet the commit need not wait for the read.
func TestAnOvertakeFindsARaceThatOrderingHides(t *testing.T) {
	b, program := newBench(t, "ext4"), parse(`
1: fd = open("a", O_RDWR|O_CREAT, 0644)
1: write(fd, 8192)
1: ftruncate(fd, 5000)
1: ftruncate(fd, 100)`)
	wanted := between("jbd2_journal_begin_ordered_truncate", "jbd2_journal_commit_transaction")
	run, random := b.run(t, program, nil), rand.New(rand.NewPCG(1, 0))
	if len(racesOf(run, wanted)) > 0 {
		t.Fatal("the run predicts it")
	}
	for survey := range 40 {
		for _, reversal := range race.Reversals(run, random, func(_, _ trace.PC) bool { return false }) {
			if sites().Function(reversal.Second) != "jbd2_journal_begin_ordered_truncate" {
				continue
			}
			again := b.run(t, program, &messages.Schedule{Holds: reversal.Holds})
			if slices.ContainsFunc(racesOf(again, wanted), (*messages.Race).Shown) {
				t.Log("in survey", survey+1)
				return
			}
		}
	}
	t.Error("no overtake made it collide")
}

// beginAlike passes over whether a write changed anything. Its record learns
// that only once its context goes on, which may be after the two runs have parted.
func beginAlike(a, b trace.Trace, records int) bool {
	return slices.EqualFunc(a[:records], b[:records], func(x, y trace.Record) bool {
		if x.Kind == trace.Access {
			x.Flags, y.Flags = x.Flags|trace.Unchanged, y.Flags|trace.Unchanged
		}
		return x == y
	})
}

func TestASweepRepeatsItsRunAndEndsAtItsDeadline(t *testing.T) {
	b, program, schedule := newBench(t, "ext4"), parse(busyProgram), delays(1)
	first := b.run(t, program, schedule)
	whole := first.Trace
	var chances []race.WeightedChance
	for _, chance := range race.Chances(first, func(string) bool { return true }) {
		chances = append(chances, race.WeightedChance{Chance: chance, Worth: 1})
	}
	plan := race.PlanSweep(schedule, chances)
	second := b.run(t, program, plan.Schedule(schedule))
	swept := second.Trace
	firstHold := slices.IndexFunc(swept, func(r trace.Record) bool { return r.Kind == trace.Hold })
	if firstHold < 0 || !beginAlike(swept, whole, firstHold) {
		t.Fatalf("the sweep strays before its first hold, at %d", firstHold)
	}
	collided := func(r *messages.Race) bool { return r.Confirmed && slices.Contains(plan.Races(), r.Id) }
	if len(racesOf(second, collided)) == 0 {
		t.Errorf("none of %d races collides", len(plan.Races()))
	}

	half := len(whole) / 2
	schedule.Deadline = uint32(half + 1)
	cut := b.trace(t, program, schedule)
	if !beginAlike(cut, whole, half) {
		t.Error("a run strays before its deadline")
	}
	if returns := cut[half:].Count(trace.Return); returns != 1 || whole[half:].Count(trace.Return) < 2 {
		t.Errorf("past its deadline, a run returns from %d calls of %d", returns, whole[half:].Count(trace.Return))
	}
}
