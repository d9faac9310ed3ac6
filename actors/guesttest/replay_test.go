package guesttest_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/actors/campaign"
	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/change"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/focus"
	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
)

// seek lends the guest to some code that makes runs.
func (b bench) seek(t *testing.T, use func(verdict.Runner)) {
	actortest.Check(t, b.session().Seek(t.Context(), "seeking", func(string) {}, use))
}

func (b bench) replayFile(t *testing.T, file *messages.RaceFile, o verdict.ReplayOptions) (r verdict.Replayed) {
	b.seek(t, func(run verdict.Runner) { r = verdict.Replay(run, file, o) })
	return r
}

// replay stands for a changed kernel by a changed program: a planted case's twin is its fix.
func (b bench) replay(t *testing.T, race *messages.Race, program *messages.Program, sameKernel bool) verdict.Replayed {
	file := &messages.RaceFile{Race: proto.CloneOf(race), Quarry: analysis.Describe(race.AsFinding(), sites())}
	file.Race.Program = program
	return b.replayFile(t, file, verdict.ReplayOptions{SameKernel: sameKernel, Times: 2, Tries: 3})
}

func TestAReplayTellsAFixFromARaceAndFromNoNews(t *testing.T) {
	b := newBench(t, "planted")
	fixes := map[string]string{"spinlock": "locked", "rwsem": "locked", "completion": "ordered", "flush": "ordered"}
	for name, fix := range fixes {
		race, twin := b.collision(t, plantedProgram(name, "racy"), isPlanted, isPlanted), plantedProgram(name, "twin")
		if r := b.replay(t, race, race.Program, false); r.Verdict != verdict.StillRaces || r.Hits != 2 {
			t.Errorf("%s, unchanged: %+v", name, r)
		}
		if r := b.replay(t, race, twin, false); r.Verdict != verdict.Fixed || !slices.Equal(r.FixedBy, []string{fix}) {
			t.Errorf("%s, fixed: %+v", name, r)
		}
		if r := b.replay(t, race, twin, true); r.Verdict != verdict.Inconclusive {
			t.Errorf("%s, quiet on its own kernel: %+v", name, r)
		}
	}
	race := b.collision(t, plantedProgram("spinlock", "racy"), isPlanted, isPlanted)
	oneSide, oneThread := plantedProgram("spinlock", "twin"), plantedProgram("spinlock", "twin")
	oneSide.Calls, oneThread.Calls[1].Thread = oneSide.Calls[:1], 0
	for _, program := range []*messages.Program{oneSide, oneThread} {
		if r := b.replay(t, race, program, false); r.Verdict != verdict.NotReached {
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
	if r := b.replay(t, race, program, false); r.Verdict != verdict.StillRaces {
		t.Errorf("as it was found: %+v", r)
	}
	// As it would have been found before somebody rewrote its lines, and put data_race() in one.
	file := &messages.RaceFile{Race: race, Quarry: analysis.Describe(race.AsFinding(), sites())}
	file.Quarry.HiddenBy = ""
	for _, side := range file.Quarry.Sides {
		side.KnownLines = slices.DeleteFunc(side.KnownLines, func(line string) bool { return line == side.Text })
		side.Text = "the line as it was"
	}
	r := b.replayFile(t, file, verdict.ReplayOptions{Times: 1, Tries: 2})
	if r.Verdict != verdict.Fixed || !slices.Contains(r.FixedBy, "marked") {
		t.Errorf("%v on %s: %+v", race.Functions, race.Field, r)
	}
}

func TestAMinimisedRaceNeedsEachOfItsCalls(t *testing.T) {
	b := newBench(t, "xfs")
	delayed := func(r *messages.Race) bool {
		return r.Field == "xfs_inode.i_delayed_blks" && slices.Contains(r.Functions, "xfs_vn_getattr") &&
			r.HiddenBy == ""
	}
	found := b.collision(t, parse(`
		3: mkdir("d", 0755)
		1: fd = open("a", O_RDWR|O_CREAT|O_NOATIME, 0644)
		3: other = open("d/b", O_RDWR|O_CREAT, 0644)
		1: write(fd, 70000)
		3: fchmod(other, 0600)
		2: fstat(fd)
		2: stat("d")`), delayed, delayed)
	var m *messages.Minimised
	b.seek(t, func(run verdict.Runner) { m = verdict.Minimise(run, found.AsFinding(), sites()) })
	got := must(corpus.Format(m.Race.Program))
	want := []string{`1: fd1 = open("a", O_RDWR|O_CREAT, 0644)`, `1: write(fd1, 4096)`, `2: fstat(fd1)`}
	if !slices.Equal(got, want) || m.CallsBefore != 7 || m.Race.Schedule.MeanGap != 0 {
		t.Errorf("got %q, with the schedule %v", got, m.Race.Schedule)
	}
	hold := &messages.Hold{Pc: m.Race.First.Pc, Partner: m.Race.Second.Pc}
	for range 2 {
		if !race.Collides(b.run(t, m.Race.Program, m.Race.Schedule), hold) {
			t.Error("it does not collide each time")
		}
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
	if changed := change.Between(sites(), shifted).Functions; len(changed) != 0 {
		t.Errorf("a comment and a shift change %v", changed)
	}
	patched := edited("ret = ext4_fsync_journal(inode,", "ret = -ext4_fsync_journal(inode,")
	patched.Names[slices.Index(patched.Names, "ext4_orphan_add")] = "ext4_adopt"
	c := change.Between(sites(), patched)
	asked := []*messages.QuarrySide{{Function: "ext4_adopt"}, {Function: "ext4_sync_file"}}
	sides := c.InBase(&messages.Quarry{Sides: asked}).Sides
	if !slices.Equal(c.Functions, []string{"ext4_adopt", "ext4_sync_file"}) ||
		sides[0].Function != "ext4_orphan_add" || sides[1].Function != "ext4_sync_file" {
		t.Errorf("%v are changed, and in the base %v", c.Functions, sides)
	}
}

func TestAFocusedCampaignConfirmsWhatItsBaseHasToo(t *testing.T) {
	o := options(t, "ext4", nil)
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
	defer stop()
	// As if the patch had touched this function, and the base were otherwise the same.
	c := verdict.NewComparison(sites(), sites())
	c.Focus = must(focus.On(sites(), "ext4_sync_file"))
	o.Focus = c.Focus
	o.Report = func(campaign.Status) {
		if len(c.Pending(findings(t, o).ShownVariants())) > 0 {
			stop()
		}
	}
	must(campaign.Run(ctx, o))
	found := findings(t, o)
	entry := c.Pending(found.ShownVariants())[0]
	newBench(t, "ext4").seek(t, func(base verdict.Runner) { c.Compare(entry, base) })
	blame := c.Blame(entry, found.Of(entry.Group)).Blame
	isSame := func(e finding.Entry) bool { return e.Id == entry.Id && e.Race.GetLines() == entry.Race.GetLines() }
	if blame.Fails() || slices.ContainsFunc(c.Pending(found.ShownVariants()), isSame) {
		t.Errorf("%v is blamed as %s, or still pending", entry.Functions, blame)
	}
	reached, missed := must(query.ReadCoverage(t.Context(), o.Store.Bus, o.Campaign)).Hunks(sites(), []messages.Hunk{
		{File: "fs/ext4/fsync.c", First: 1, Last: 20},
		{File: "fs/ext4/fsync.c", First: 1, Last: 1000},
		{File: "fs/btrfs/inode.c", First: 1, Last: 1000},
	})
	if fmt.Sprint(reached, missed) != "[fs/ext4/fsync.c:1-1000] [fs/btrfs/inode.c:1-1000]" {
		t.Errorf("reached %v, and missed %v", reached, missed)
	}
	if _, err := focus.On(sites(), "ext4_sync_fiel"); err == nil {
		t.Error("a misspelt function can be a focus")
	}
}
