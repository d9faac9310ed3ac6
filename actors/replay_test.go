package actors_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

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
	tolerated := func(r *messages.Race) bool {
		return r.HiddenBy == "data_race" && slices.Contains(r.Functions, "start_this_handle")
	}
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
	delayed := func(r *messages.Race) bool {
		return r.Field == "xfs_inode.i_delayed_blks" && slices.Contains(r.Functions, "xfs_vn_getattr") && r.HiddenBy == ""
	}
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
	if got := must(corpus.Format(m.Race.Program)); !slices.Equal(got, want) || m.CallsBefore != 7 || m.Race.Schedule.MeanGap != 0 {
		t.Errorf("got %q, with the schedule %v", got, m.Race.Schedule)
	}
	if hits := must(actors.Replay(t.Context(), b.VM, m.Race, 2)); hits != 2 {
		t.Errorf("it collides %d times of 2", hits)
	}
}

// edited returns the real site table, with each line that holds old rewritten.
func edited(old, rewritten string) *messages.SiteTable {
	table := proto.CloneOf(sites())
	for i := range table.LineText {
		table.LineText[i] = strings.ReplaceAll(table.LineText[i], old, rewritten)
	}
	return table
}

func TestAChangeIsOfCodeAndFollowsARename(t *testing.T) {
	shifted := edited("ret = ext4_fsync_journal(inode,", "ret  =  /* why */ ext4_fsync_journal(inode,")
	for i := range shifted.LineNumber {
		shifted.LineNumber[i]++
	}
	if changed := analysis.NewChange(sites(), shifted).Functions; len(changed) != 0 {
		t.Errorf("a comment and a shift change %v", changed)
	}
	patched := edited("ret = ext4_fsync_journal(inode,", "ret = -ext4_fsync_journal(inode,")
	patched.Names[slices.Index(patched.Names, "ext4_orphan_add")] = "ext4_adopt"
	change := analysis.NewChange(sites(), patched)
	q := change.InBase(&messages.Quarry{Sides: []*messages.QuarrySide{{Function: "ext4_adopt"}, {Function: "ext4_sync_file"}}})
	if !slices.Equal(change.Functions, []string{"ext4_adopt", "ext4_sync_file"}) || q.Sides[0].Function != "ext4_orphan_add" || q.Sides[1].Function != "ext4_sync_file" {
		t.Errorf("%v are changed, and in the base %v", change.Functions, q.Sides)
	}
}

func TestAFocusedCampaignConfirmsWhatItsBaseHasToo(t *testing.T) {
	o := options(t, "ext4", nil)
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
	defer stop()
	// As if the patch had touched this function, and the base were otherwise the same.
	c := actors.Comparison{Head: sites(), Change: analysis.NewChange(sites(), sites()), Focus: must(analysis.NewFocus(sites(), "ext4_sync_file"))}
	o.Focus, o.Report = c.Focus, func(actors.Status) {
		if len(c.Pending(findings(t, o))) > 0 {
			stop()
		}
	}
	must(actors.Run(ctx, o))
	found, base := findings(t, o), newBench(t, "ext4").hunter()
	race := c.Pending(found)[0]
	err := c.Replay(t.Context(), base, race)
	if blame, _ := c.Blame(found, race); err != nil || blame.Fails() || slices.ContainsFunc(c.Pending(found), func(r analysis.Race) bool { return r.Id == race.Id }) {
		t.Errorf("%v is blamed as %s, or still pending: %v", race.Functions, blame, err)
	}
	reached, missed := must(actors.ReadCoverage(t.Context(), o.Store, o.Identity)).Hunks(sites(), []messages.Hunk{
		{File: "fs/ext4/fsync.c", First: 1, Last: 20}, {File: "fs/ext4/fsync.c", First: 1, Last: 1000}, {File: "fs/btrfs/inode.c", First: 1, Last: 1000},
	})
	if fmt.Sprint(reached, missed) != "[fs/ext4/fsync.c:1-1000] [fs/btrfs/inode.c:1-1000]" {
		t.Errorf("reached %v, and missed %v", reached, missed)
	}
	if _, err := analysis.NewFocus(sites(), "ext4_sync_fiel"); err == nil {
		t.Error("a misspelt function can be a focus")
	}
}
