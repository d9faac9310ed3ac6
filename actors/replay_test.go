package actors_test

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
)

func (b bench) hunter() actors.Hunter {
	return actors.Hunter{VM: b.VM, Checker: b.Checker, Progress: func(string) {}}
}

// replay stands for a changed kernel by a changed program: a planted case's twin is its fix.
func (b bench) replay(t *testing.T, race *messages.Race, program *messages.Program, sameKernel bool) actors.Replayed {
	file := &messages.RaceFile{Race: proto.CloneOf(race), Quarry: analysis.QuarryOf(race, sites())}
	file.Race.Program = program
	return must(b.hunter().Replay(t.Context(), file, sameKernel, 2, 3))
}

func TestAReplayTellsAFixFromARaceAndFromNoNews(t *testing.T) {
	b := newBench(t, "planted")
	for name, fix := range map[string]string{"spinlock": "locked", "rwsem": "locked", "completion": "ordered", "flush": "ordered"} {
		race := b.collision(t, plantedProgram(name, "racy"), isPlanted, isPlanted)
		if r := b.replay(t, race, race.Program, false); r.Verdict != actors.StillRaces || r.Hits != 2 {
			t.Errorf("%s, unchanged: %+v", name, r)
		}
		if r := b.replay(t, race, plantedProgram(name, "twin"), false); r.Verdict != actors.Fixed || !slices.Equal(r.FixedBy, []string{fix}) {
			t.Errorf("%s, fixed: %+v", name, r)
		}
		if r := b.replay(t, race, plantedProgram(name, "twin"), true); r.Verdict != actors.Inconclusive {
			t.Errorf("%s, quiet on its own kernel: %+v", name, r)
		}
	}
	race := b.collision(t, plantedProgram("spinlock", "racy"), isPlanted, isPlanted)
	oneSide, oneThread := plantedProgram("spinlock", "twin"), plantedProgram("spinlock", "twin")
	oneSide.Calls, oneThread.Calls[1].Thread = oneSide.Calls[:1], 0
	for _, program := range []*messages.Program{oneSide, oneThread} {
		if r := b.replay(t, race, program, false); r.Verdict != actors.NotReached {
			t.Errorf("%v: %+v", must(corpus.Format(program)), r)
		}
	}
}

func TestARaceThatWasMarkedIsFixed(t *testing.T) {
	b, program := newBench(t, "ext4"), parse(busyProgram)
	tolerated := func(r *messages.Race) bool { return r.HiddenBy == "data_race" && r.Field != "" }
	race := b.collision(t, program, tolerated, tolerated)
	if r := b.replay(t, race, program, false); r.Verdict != actors.StillRaces {
		t.Errorf("as it was found: %+v", r)
	}
	// As it would have been found before somebody rewrote its lines, and put data_race() in one.
	file := &messages.RaceFile{Race: race, Quarry: analysis.QuarryOf(race, sites())}
	file.Quarry.HiddenBy = ""
	for _, side := range file.Quarry.Sides {
		side.KnownLines, side.Text = slices.DeleteFunc(side.KnownLines, func(line string) bool { return line == side.Text }), "the line as it was"
	}
	if r := must(b.hunter().Replay(t.Context(), file, false, 1, 2)); r.Verdict != actors.Fixed || !slices.Contains(r.FixedBy, "marked") {
		t.Errorf("%v on %s: %+v", race.Functions, race.Field, r)
	}
}

func TestAMinimisedRaceNeedsEachOfItsCalls(t *testing.T) {
	b := newBench(t, "xfs")
	delayed := func(r *messages.Race) bool { return r.Field == "xfs_inode.i_delayed_blks" && slices.Contains(r.Functions, "xfs_vn_getattr") && r.HiddenBy == "" }
	race := b.collision(t, parse(`
		3: mkdir("d", 0755)
		1: fd = open("a", O_RDWR|O_CREAT|O_NOATIME, 0644)
		3: other = open("d/b", O_RDWR|O_CREAT, 0644)
		1: write(fd, 70000)
		3: fchmod(other, 0600)
		2: fstat(fd)
		2: stat("d")`), delayed, delayed)
	m := must(b.hunter().Minimise(t.Context(), race))
	want := []string{`1: fd1 = open("a", O_RDWR|O_CREAT, 0644)`, `1: write(fd1, 4096)`, `2: fstat(fd1)`}
	if got := must(corpus.Format(m.Race.Program)); !slices.Equal(got, want) || m.CallsBefore != 7 || m.Race.Schedule.MeanGap != 0 || m.Hits == 0 {
		t.Errorf("got %q, with the schedule %v and %d hits", got, m.Race.Schedule, m.Hits)
	}
	if hits := must(actors.Replay(t.Context(), b.VM, m.Race, 2)); hits != 2 {
		t.Errorf("it collides %d times of 2", hits)
	}
}
