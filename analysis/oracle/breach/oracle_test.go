package breach

import (
	"testing"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/messages"
)

func TestAComplaintIsItsFirstLineWithoutParticulars(t *testing.T) {
	for output, want := range map[string]string{
		"e2fsck: exit status 4\ne2fsck 1.47.0 (5-Feb-2023)\nPass 1: Checking inodes, blocks, and sizes\n" +
			"Inode 18, i_blocks is 16, should be 24.  Fix? no\n": "Inode N, i_blocks is N, should be N",
		"e2fsck: exit status 4\nEntry 'a b' in /aged (12) has deleted/unused inode 110.": "Entry N in N (N) has deleted/unused inode N.",
		"btrfs: exit status 1\n[7/7] checking quota groups\nOpening filesystem to check...\nUUID: fa57a6d4\n" +
			"Counts for qgroup id: 0/5 are different": "Counts for qgroup id: N/N are different",
		"xfs_repair: exit status 1\nPhase 1 - find and verify superblock...\n        - zero log...\n" +
			"bad nblocks 3 for inode 0x83": "bad nblocks N for inode N",
		"fsck.f2fs: exit status 1\nInfo: MKFS version\n  \"Linux version 6.1\"\nInfo: FSCK version\n" +
			"  from \"Linux version 6.1\"\n    to \"Linux version 6.1\"\n" +
			"[ASSERT] (sanity_check_nid: 42)  --> nid[0x66] is bad": "[ASSERT] (sanity_check_nid: N) --> nid[N] is bad",
		"Inode 15 extent tree (at level 1) could be shorter.  Optimize? no\n\n" +
			"Block bitmap differences:  -7 -(8--9)": "Block bitmap differences",
		"sh: exit status 4\n": "fsck fails",
	} {
		if got := complaint(output); got != want {
			t.Errorf("got %q, and not %q", got, want)
		}
	}
}

func TestAFailedMountIsNamedByTheKernelsLastWords(t *testing.T) {
	b := &messages.Breach{
		Aspect: messages.AspectMount, Witness: messages.ByPowerCut, Number: -5,
		Output: "demo: replaying 7 blocks\ndemo: bad checksum in block 12\n",
	}
	if got := signature(b, nil); got != "failed mount after a power cut: demo: bad checksum in block N" {
		t.Errorf("got %q", got)
	}
}

func TestAPartlyJudgedRunClearsOnlyWhatItWouldShow(t *testing.T) {
	quarries := []*messages.Quarry{
		{Kind: messages.KindDamagedImage, Signature: "failed mount after a power cut"},
		{Kind: messages.KindDamagedImage, Signature: "damaged image after a power cut: fsck fails"},
		{Kind: messages.KindDataLoss, Signature: "wrong size after a power cut"},
		{Kind: messages.KindDataLoss, Signature: "free space shown after a power cut"},
	}
	for unjudged, cleared := range map[string][]bool{
		"power-cut: no serial order": {true, true, false, true},
		"power-cut: refusal":         {true, true, false, true},
		"power-cut: no verdict":      {true, false, true, true},
		"fsck: no verdict":           {true, true, true, true},
	} {
		run := &index.Run{Inspected: &messages.Inspected{
			Judged: []string{messages.ByPowerCut}, Unjudged: []string{unjudged},
		}}
		for i, quarry := range quarries {
			quarry.Witness = messages.ByPowerCut
			if got := (Oracle{}).Seek(run, quarry).Reached[0]; got != cleared[i] {
				t.Errorf("with %q, %q is cleared: %v", unjudged, quarry.Signature, got)
			}
		}
	}
}

func TestAnotherBreachDoesNotClearARun(t *testing.T) {
	size := &messages.Breach{Kind: messages.KindDataLoss, Witness: messages.ByPowerCut, Aspect: messages.AspectSize}
	run := &index.Run{
		Request:   &messages.RunRequested{},
		Inspected: &messages.Inspected{Judged: []string{messages.ByPowerCut}, Breaches: []*messages.Breach{size}},
	}
	quarry := &messages.Quarry{Witness: messages.ByPowerCut, Signature: "wrong contents after a power cut"}
	if got := (Oracle{}).Seek(run, quarry); got.Reached[0] || got.OtherBreach != "wrong size after a power cut" {
		t.Errorf("got %v", got)
	}
}
