package guesttest_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
)

func TestRunsRepeatByteForByte(t *testing.T) {
	program := parse(busyProgram)
	for _, fs := range vmhost.FileSystemNames() {
		t.Run(fs, func(t *testing.T) {
			one, another := newBench(t, fs), newBench(t, fs)
			first, different := one.trace(t, program, delays(1)), one.trace(t, program, delays(2))
			if !one.FastReset() {
				t.Error("the fast reset failed its check")
			}
			again, elsewhere := one.trace(t, program, delays(1)), another.trace(t, program, delays(1))
			if !slices.Equal(first, again) || !slices.Equal(first, elsewhere) {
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

func between(a, b string) raceFilter {
	return func(r *messages.Race) bool { return slices.Equal(r.Functions, []string{min(a, b), max(a, b)}) }
}

func TestABackgroundThreadIsConfirmedAndTracedBack(t *testing.T) {
	program := parse(`
1: fd = open("a", O_RDWR|O_CREAT, 0644)
1: fsync(fd)
2: mkdir("d", 0755)
2: mkdir("e", 0755)`)
	leadsBack := func(side *messages.Side) bool {
		return strings.HasPrefix(side.Context.Name, "jbd2/") &&
			len(side.Causes) > 0 && side.Causes[len(side.Causes)-1].Context.Call != nil
	}
	wanted := between("jbd2_journal_commit_transaction", "start_this_handle")
	good := func(r *messages.Race) bool { return leadsBack(r.First) || leadsBack(r.Second) }
	if newBench(t, "ext4").collision(t, program, wanted, good) == nil {
		t.Error("no collision with the journal thread leads back to a system call")
	}
}

func TestAKnownRaceOfTmpfs(t *testing.T) {
	program := parse(string(must(os.ReadFile("../../examples/create-and-stat.prog"))))
	wanted := func(r *messages.Race) bool {
		return slices.Contains(r.Functions, "generic_fillattr") && strings.HasPrefix(r.Field, "inode.i_ctime")
	}
	good := func(r *messages.Race) bool { return slices.Contains(r.AsFinding().StackFunctions(), "shmem_mknod") }
	if newBench(t, "tmpfs").collision(t, program, wanted, good) == nil {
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
		"ext4": {
			"journal_head.b_jcount", "ext4_sb_info.s_mb_last_group", "bh_lru.bhs[]", "iomap_dio.flags",
			"dentry.d_parent",
		},
		"xfs": {"xfs_agf.agf_freeblks", "xfs_buf.b_log_item"},
	} {
		b, tempting, ablations := newBench(t, fs), map[string]bool{}, race.Ablations()
		for seed := range uint64(2) {
			run := b.run(t, program, delays(seed))
			for _, r := range ablations[0].Predict(run) {
				if r.HiddenBy == "" && slices.Contains(fields, r.Field) {
					t.Errorf("%s: %v on %s", fs, r.Functions, r.Field)
				}
			}
			for _, r := range ablations[len(ablations)-1].Predict(run) {
				tempting[r.Field] = true
			}
		}
		unshared := slices.DeleteFunc(fields, func(field string) bool { return tempting[field] })
		if len(unshared) > 0 {
			t.Errorf("%s: two contexts never touched %v", fs, unshared)
		}
	}
}
