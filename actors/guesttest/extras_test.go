package guesttest_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/oracle/crash"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
)

func resultsOf(run *index.Run) []int64 { return run.Trace.Results(len(run.Request.Program.Calls)) }

func TestEachExtraAndFurtherDiskIsUsedAndJudged(t *testing.T) {
	for _, c := range []struct{ fs, profile, enters, unjudged string }{
		{"ext4", "encryption", "fscrypt_encrypt_pagecache_blocks", ""},
		{"f2fs", "encryption", "fscrypt_encrypt_pagecache_blocks", ""},
		{"ext4", "casefold", "generic_ci_d_hash", ""},
		{"ext4", "overlay", "ovl_copy_up_one", "power-cut"},
		{"xfs", "realtime", "xfs_bmap_rtalloc", ""},
		{"btrfs", "raid5", "raid56_parity_write", "fsck"},
	} {
		t.Run(c.fs+"/"+c.profile, func(t *testing.T) {
			t.Parallel()
			run := benchOn(t, aged(c.fs, c.profile).FileSystem).run(t, parse(everyWayToWrite), inspected(4))
			want := slices.DeleteFunc(slices.Clone(everyWitness), func(witness string) bool { return witness == c.unjudged })
			if got := run.Inspected; len(got.Breaches) > 0 || !slices.Equal(got.Judged, want) {
				t.Errorf("got %v", got)
			}
			if !run.Entered([]string{c.enters}) {
				t.Errorf("it never came to %s", c.enters)
			}
		})
	}
}

// Linux 6.12 has a bug that this option keeps clear of: it commits an extent as written before it flushes the data.
func TestAnExternalJournalPassesEveryWitness(t *testing.T) {
	fs := must(aged("ext4", "external_journal").With("", "dioread_lock"))
	got := benchOn(t, fs).run(t, parse(everyWayToWrite), inspected(8)).Inspected
	if len(got.Breaches) > 0 || !slices.Equal(got.Judged, everyWitness) {
		t.Errorf("got %v", got)
	}
}

func TestTmpfsSwaps(t *testing.T) {
	run := benchOn(t, must(vmhost.Builtin().Find("tmpfs", "swap"))).run(t, parse(`
		1: fd = open("a", O_RDWR|O_CREAT, 0644)
		1: write(fd, 20000)
		1: map = mmap(MAP_SHARED|MAP_POPULATE, fd, 0)
		1: madvise(map, 16384, MADV_PAGEOUT)
		1: pread(fd, 20000, 0)`), inspected(0))
	if !run.Entered([]string{"shmem_swapin_folio"}) || len(run.Inspected.Breaches) > 0 {
		t.Errorf("it read nothing from swap, or the wrong bytes: %v", run.Inspected)
	}
}

func TestAFaultFailsOneCallAndIsNoFinding(t *testing.T) {
	b := newBench(t, "ext4")
	for fault, want := range map[string]syscall.Errno{
		`fail_alloc("1")` + "\n1: mkdir(\"d\", 0755)": syscall.ENOMEM,
		"fail_io(WRITE, 1)\n1: fsync(fd)":             syscall.EIO,
		"fail_io(WRITE, 2)\n1: fsync(fd)":             syscall.EIO, // which aborts the journal
	} {
		run := b.run(t, parse("1: fd = open(\"a\", O_RDWR|O_CREAT, 0644)\n1: write(fd, 100)\n1: "+fault), inspected(1))
		if got := resultsOf(run); got[2] < 0 || got[3] != -int64(want) {
			t.Errorf("%s gives %v", fault, got)
		}
		if found := crash.Of(run); found != nil || !slices.Equal(run.Inspected.Unjudged, []string{"provenance: injected fault"}) {
			t.Errorf("%s gives %q and %v", fault, found.GetTitle(), run.Inspected)
		}
	}
}

func TestACallCutsAnotherShort(t *testing.T) {
	b := benchOn(t, aged("btrfs", "raid1").FileSystem)
	for stopper, victim := range map[string]string{
		"btrfs_cancel_balance": "btrfs_balance_data_across(fd, BTRFS_BLOCK_GROUP_RAID0, 2)",
		"btrfs_cancel_scrub":   "btrfs_scrub(fd, 0)",
		"btrfs_cancel_replace": `btrfs_replace_device(fd, "/dev/fsrace1", "/dev/fsrace2")`,
	} {
		program := parse("1: fd = opendir(\".\")\n1: " + victim + strings.Repeat("\n2: usleep(20000)\n2: "+stopper+"(fd)", 12))
		got := resultsOf(b.run(t, program, &messages.Schedule{DiskLatencyUs: 20_000}))
		if got[1] != -int64(syscall.ECANCELED) {
			t.Errorf("with %s, the calls give %v", stopper, got)
		}
	}
}

func TestAFaultThatHasMovedFixesNothing(t *testing.T) {
	b := newBench(t, "ext4")
	failing := func(nth string) *index.Run {
		return b.run(t, parse(`1: fail_alloc("`+nth+`")`+"\n"+`1: mkdir("d", 0755)`), nil)
	}
	// The kernel has no such bug, so this stands in for one on the path of the third allocation's failure.
	third := failing("3")
	third.Console += "BUG: sleeping function called from invalid context\n"
	found := analysis.Check(third, func(f *messages.Finding) bool { return f.Kind == messages.KindCrash })[0]
	quarry := analysis.Describe(found, sites())
	quarry.Functions = []string{"ext4_lookup"}
	for nth, want := range map[string]bool{"3": true, "4": false} {
		if got := analysis.Seek(failing(nth), quarry); got.Finding != nil || got.Reached[0] != want {
			t.Errorf("allocation %s gives %v of %q", nth, got, quarry.FailedAllocation)
		}
	}
}
