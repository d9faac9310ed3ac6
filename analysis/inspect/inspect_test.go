package inspect

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/corpus/effect"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
	"github.com/fsrace/fsrace/messages/trace"
)

// inspectionOf takes a program, and the times at which each of its calls began and returned.
func inspectionOf(t *testing.T, text string, times ...observed.Time) *inspection {
	imported, err := corpus.Import("p", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	one, _ := imported.One("p")
	program, _ := effect.Of(one)
	in := &inspection{program: program, wanted: &messages.Inspection{}, result: &messages.Inspected{}}
	in.log = &observed.Log{Calls: map[uint32]observed.Call{trace.Mount: {}}}
	for i, c := range program.Calls {
		in.calls = append(in.calls, call{c, observed.Call{Began: times[2*i], Returned: times[2*i+1]}, i})
	}
	return in
}

const opened = "1: fd = open(\"a\", O_RDWR|O_CREAT, 0644)\n"

func TestOrdersMoveOnlyTheCallsThatOverlap(t *testing.T) {
	in := inspectionOf(t, opened+"1: write(fd, 1)\n2: ftruncate(fd, 0)\n3: fsync(fd)\n4: write(fd, 2)",
		0, 1, 2, 9, 3, 4, 5, 6, 7, 8)
	want := [][]int{{0, 2, 4, 1}, {0, 1, 2, 4}, {0, 2, 1, 4}}
	if got := slices.Collect(in.orders()); !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %v", got)
	}
	in = inspectionOf(t, opened+"1: fstat(fd)\n2: pread(fd, 1, 0)\n3: stat(\"a\")", 0, 1, 2, 9, 3, 8, 4, 7)
	if got := slices.Collect(in.orders()); len(got) != 1 {
		t.Errorf("calls that only look have the orders %v", got)
	}
}

func TestOrdersGoByWhenTheCallsBeganAndNotByTheirList(t *testing.T) {
	// The two that only look came the other way round, and the write may lie anywhere among them.
	in := inspectionOf(t, opened+"1: write(fd, 1)\n2: fstat(fd)\n3: pread(fd, 1, 0)", 0, 1, 2, 9, 5, 6, 3, 4)
	want := [][]int{{0, 3, 2, 1}, {0, 1, 3, 2}, {0, 3, 1, 2}}
	if got := slices.Collect(in.orders()); !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %v", got)
	}
}

func TestExceptionsNeedAnOverlap(t *testing.T) {
	for calls, want := range map[string]exception{
		"1: write_many(fd, 0, 2)\n2: write(fd, 1)":            stepwise,
		"1: write_many(fd, 0, 2)\n2: fsync(fd)":               "",
		"1: truncate(\"a\", 0)\n2: rename(\"b\", \"a\")":      rebound,
		"1: link(\"a\", \"b\")\n2: rename(\"a\", \"b\")":      rebound,
		"1: pread(fd, 1, 0)\n2: direct_write(\"a\", 4096, 0)": mixedIO,
		"1: write(fd, 1)\n2: close(fd)":                       closed,
	} {
		if got := inspectionOf(t, opened+calls, 0, 1, 2, 5, 3, 4).unordered(); got != want {
			t.Errorf("%q gives %q", calls, got)
		}
		if got := inspectionOf(t, opened+calls, 0, 1, 2, 3, 4, 5).unordered(); got != "" {
			t.Errorf("%q in turn gives %q", calls, got)
		}
	}
}

func TestALookByPathMaySeeWhatIsDoneUnderANewName(t *testing.T) {
	const renamed = opened + "1: getxattr(\"a\", \"user.a\")\n2: rename(\"a\", \"b\")\n3: "
	for third, want := range map[string]exception{`setxattr("b", "user.a", 8, 0)`: rebound, `stat("b")`: ""} {
		if got := inspectionOf(t, renamed+third, 0, 1, 2, 9, 3, 4, 5, 6).unordered(); got != want {
			t.Errorf("%s gives %q", third, got)
		}
	}
}

func TestACallByPathMayMeetAnotherOnAnUnlinkedFile(t *testing.T) {
	for calls, want := range map[[2]string]exception{
		{`direct_read("a", 4096, 0)`, "pwrite(fd, 30, 0)"}: rebound,
		{`truncate("a", 0)`, "fstat(fd)"}:                  rebound,
		{`truncate("a", 0)`, "fsync(fd)"}:                  "",
		{`direct_read("a", 4096, 0)`, "fstat(fd)"}:         "",
		{"pread(fd, 4096, 0)", "pwrite(fd, 30, 0)"}:        "",
	} {
		program := opened + "1: " + calls[0] + "\n2: unlink(\"a\")\n3: " + calls[1]
		if got := inspectionOf(t, program, 0, 1, 2, 9, 3, 4, 5, 6).unordered(); got != want {
			t.Errorf("%s give %q", calls, got)
		}
	}
}

func TestOnlyADirectReadMayFailBesideAStore(t *testing.T) {
	const stores = opened + "1: raw = open(\"a\", O_RDWR|O_DIRECT, 0)\n1: map = mmap(MAP_SHARED, raw, 0)\n" +
		"1: store(map, 0, 1)\n2: "
	for read, want := range map[string]exception{
		`direct_read("a", 4096, 0)`: mixedIO, "pread(raw, 4096, 0)": mixedIO,
		"pread(fd, 4096, 0)": "", "load(map, 0, 1)": "", "readahead(raw, 0, 4096)": "",
	} {
		in := inspectionOf(t, stores+read, 0, 1, 2, 3, 4, 5, 7, 8, 6, 9)
		if got := in.undefined(); got != "" {
			t.Errorf("%s that succeeds gives %q", read, got)
		}
		if in.calls[4].Observed.Result = -int64(unix.EIO); in.undefined() != want {
			t.Errorf("%s that fails gives %q", read, in.undefined())
		}
	}
}

func TestOnlyAHugePageOfTmpfsIsMappedPastTheEnd(t *testing.T) {
	const loads = opened + "1: map = mmap(MAP_PRIVATE, fd, 0)\n1: load(map, 4096, 1)"
	faulted := &observed.Log{Calls: map[uint32]observed.Call{3: {Result: -int64(unix.EFAULT)}}}
	for options, isBreach := range map[string]bool{"size=32m": true, "size=32m,huge=within_size": false} {
		in := inspectionOf(t, loads, 0, 1, 2, 3, 4, 5)
		in.MountOptions, in.references = options, []*reference{{[]int{0, 1, 2}, faulted}}
		if v := in.judgeResult(in.calls[2]); (v.breach != nil) != isBreach || (v.exception == hugePage) == isBreach {
			t.Errorf("with %s, a load that does not fault gives %v", options, v)
		}
	}
}

func TestASerialOrderMayBeShortOfSpaceWhereTheRunIsNot(t *testing.T) {
	for serial, want := range map[int64]exception{4096: refused, -int64(unix.EINTR): refused, -int64(unix.EIO): ""} {
		in := inspectionOf(t, opened+"1: pwrite(fd, 8192, 0)", 0, 1, 2, 3)
		in.calls[1].Observed.Result = 8192
		in.references = []*reference{{[]int{0, 1}, &observed.Log{Calls: map[uint32]observed.Call{2: {Result: serial}}}}}
		if v := in.judgeResult(in.calls[1]); v.exception != want || (v.breach == nil) != (want != "") {
			t.Errorf("if the order gives %d, the verdict is %v", serial, v)
		}
	}
}

func TestStepsWithinAParkAreJudged(t *testing.T) {
	const calls = opened + "1: ftruncate(fd, 0)\n2: write_many(fd, 0, 2)\n3: fsync(fd)"
	if got := inspectionOf(t, calls, 0, 1, 2, 9, 3, 4, 5, 6).unordered(); got != "" {
		t.Errorf("steps that did not wait give %q", got)
	}
	if got := inspectionOf(t, calls, 0, 1, 2, 9, 3, 7, 5, 6).unordered(); got != stepwise {
		t.Errorf("steps that waited give %q", got)
	}
}

func TestASendfileWithinAParkIsNotJudgedIfItSharesAPosition(t *testing.T) {
	const opens = opened + "1: other = open(\"b\", O_RDWR, 0)\n"
	for to, want := range map[string]exception{"fd": stepwise, "other": ""} {
		calls := opens + "1: write(fd, 30)\n2: sendfile(" + to + ", other, 30)\n3: fsync(fd)"
		if got := inspectionOf(t, calls, 0, 1, 2, 3, 4, 11, 5, 6, 7, 8).unordered(); got != want {
			t.Errorf("one to %s gives %q", to, got)
		}
	}
}

func TestASyncAnswersForDataUnlessItIsDiscardedMeanwhile(t *testing.T) {
	for other, want := range map[string]exception{
		"ftruncate(fd, 0)":        discarded,
		"open(\"a\", O_TRUNC, 0)": discarded,
		"fallocate(fd, FALLOC_FL_PUNCH_HOLE|FALLOC_FL_KEEP_SIZE, 0, 4096)": discarded,
		"fallocate(fd, 0, 0, 4096)":                                        "",
		"write(fd, 1)":                                                     "",
	} {
		unsettled := func(times ...observed.Time) exception {
			in := inspectionOf(t, opened+"1: fsync(fd)\n2: "+other, times...)
			return history{in, &reference{order: []int{0, 2}}, 2}.unsettled(in.calls[1], 1)
		}
		if got := unsettled(0, 1, 2, 5, 3, 6); got != want {
			t.Errorf("%s in a sync gives %q", other, got)
		}
		if got := unsettled(0, 1, 2, 3, 4, 5); got != "" {
			t.Errorf("%s after a sync gives %q", other, got)
		}
	}
}

func TestASizeMayGoWithAPageThatIsDiscardedInItsSync(t *testing.T) {
	states := []*observed.Node{{Contents: observed.ContentsOf([]byte("ab"))}, {Contents: observed.ContentsOf([]byte("a"))}}
	for other, want := range map[string]bool{"ftruncate(fd, 1)": true, "write(fd, 1)": false} {
		in := inspectionOf(t, opened+"1: fsync(fd)\n2: "+other, 0, 1, 3, 4, 2, 5)
		s := history{in, &reference{order: []int{0, 2}}, 2}.standard(in.calls[1], "a", 1, states)
		if s.skips(fact{aspect: messages.AspectSize}) != want || s.skips(fact{aspect: messages.AspectMode}) {
			t.Errorf("during %s, the wrong facts are passed over", other)
		}
	}
}

func TestAShiftThatIsCutShortMayLeaveTheSizeOfWholePages(t *testing.T) {
	file := func(size int) *observed.Node {
		return &observed.Node{Contents: observed.ContentsOf(bytes.Repeat([]byte("a"), size))}
	}
	states := []*observed.Node{file(100), file(4196)}
	for _, c := range []struct {
		call    string
		size    int
		isWrong bool
	}{
		{"insert_range(fd, 0, 4096)", 8192, false}, {"insert_range(fd, 0, 4096)", 8000, true},
		{"insert_range(fd, 0, 4096)", 50, true}, {"write(fd, 4196)", 8192, true},
	} {
		in := inspectionOf(t, opened+"1: fsync(fd)\n1: "+c.call, 0, 1, 2, 3, 4, 5)
		s := history{in, &reference{order: []int{0, 2}}, 2}.standard(in.calls[1], "a", 1, states)
		if breach := in.compare("a", file(c.size), states, s, ""); (breach.GetAspect() == messages.AspectSize) != c.isWrong {
			t.Errorf("%+v gives %v", c, breach)
		}
	}
}

func TestAHalfSetAttributeIsNoDamageAfterARecovery(t *testing.T) {
	in := inspectionOf(t, opened, 0, 1)
	fsck := &messages.Fsck{Complaint: "Phase 3\nattribute entry #0 in attr block 0, inode 141 is INCOMPLETE\nwould clear"}
	if in.judgeRecovered(messages.ByFsck, "", fsck).exception != halfSet || in.judgeImage("", fsck).breach == nil {
		t.Error("it counts after a recovery, or does not after a clean unmount")
	}
	const hashes = "attribute block hashvalue inconsistency, expected > 7 / saw "
	for complaint, counts := range map[string]bool{"bad nblocks": true, hashes + "6": true, hashes + "7": false} {
		if (in.judgeRecovered(messages.ByFsck, "", &messages.Fsck{Complaint: complaint}).breach != nil) != counts {
			t.Errorf("%q counts: %v", complaint, !counts)
		}
	}
}

func TestARecoveryIsJudgedThoughFsckHasNoVerdict(t *testing.T) {
	for _, fsck := range []*messages.Fsck{nil, {Inconclusive: "stopped after 1m0s"}} {
		in := inspectionOf(t, opened, 0, 1)
		in.judge(messages.ByFsck, func() verdict { return in.judgeRecovered(messages.ByFsck, "", fsck) })
		judged, unjudged := in.result.Judged, in.result.Unjudged
		if !slices.Equal(judged, []string{"fsck"}) || !slices.Equal(unjudged, []string{"fsck: no verdict"}) {
			t.Errorf("%v gives %v", fsck, in.result)
		}
	}
}

func TestEachByteMayBeOfAnotherOrder(t *testing.T) {
	of := func(text string) observed.Contents { return observed.ContentsOf([]byte(text)) }
	allowed := []observed.Contents{of("aaaa"), of("bbbbbb")}
	for seen, want := range map[string]span{
		"abab": {}, "aaaabb": {}, "": {},
		"a\x00\x00a": {1, 3}, "aaaaa": {4, 5}, "bbbbbb\x00": {6, 7},
	} {
		if got, _ := firstWrong(of(seen), allowed, standard{}); got != want {
			t.Errorf("%q is wrong in %v", seen, got)
		}
	}
	if _, found := firstWrong(of("aaaa\x00b"), allowed, standard{orZeroed: true}); found {
		t.Error("a byte past one end may be zero after a cut")
	}
}

func TestAStampShowsItsPlace(t *testing.T) {
	in := inspectionOf(t, opened+"1: pwrite(fd, 1024, 100)\n1: pread(fd, 512, 612)", 0, 1, 2, 3, 4, 5)
	for stamp, misplaced := range map[string]bool{"baaA0001": false, "baaA0000": true, "A0001baa": true, "zzzA0009": false} {
		in.calls[2].Observed.Shown = []byte(strings.Repeat(stamp, 64))
		if _, got := in.misplaced(in.calls[2]); got != misplaced {
			t.Errorf("%s: got %v", stamp, got)
		}
	}
}

func TestAFlushCoversOnlyWhatHasCompleted(t *testing.T) {
	in := inspectionOf(t, "1: sync()", 0, 20)
	in.log.Requests = []observed.Request{
		{Offset: 1, Size: 1, Submitted: 1, Completed: 2},
		{Offset: 2, Size: 1, Submitted: 3, Completed: 7},
		{Submitted: 5, Completed: 7},
		{Offset: 3, Size: 1, Submitted: 6, Completed: 7, Forced: true}, // it came with the flush
		{Offset: 4, Size: 1, Submitted: 8, Completed: 9},
	}
	offsets := func(c cut) (kept []int64) {
		for _, r := range in.kept(c) {
			kept = append(kept, r.Offset)
		}
		return kept
	}
	if got := offsets(cut{at: 21}); !slices.Equal(got, []int64{1, 3}) {
		t.Errorf("after the sync, %v are kept", got)
	}
	var ever []int64
	for in.wanted.CutSeed = range 20 {
		ever = append(ever, offsets(cut{at: 7, keeps: true})...)
	}
	if ever = slices.Compact(slices.Sorted(slices.Values(ever))); !slices.Equal(ever, []int64{1, 2}) {
		t.Errorf("before the flush completes, %v may be kept", ever)
	}
}

func TestAFlushOfOneDiskSavesNothingOnAnother(t *testing.T) {
	const second = 1 << 20
	write := func(offset int64) observed.Request {
		return observed.Request{Offset: offset, Size: 1, Data: []byte{1}, Submitted: 1, Completed: 2}
	}
	in := inspectionOf(t, opened, 0, 1)
	in.log.Requests = []observed.Request{
		write(0), write(second), {Offset: second, DiskSize: second, Submitted: 3, Completed: 4},
		{DiskSize: second, Submitted: 5, Completed: 6},
	}
	if got := in.kept(cut{at: 5}); len(got) != 1 || got[0].Offset != second {
		t.Errorf("after one flush it keeps %v", got)
	}
	if got := in.kept(cut{at: 7}); len(got) != 2 {
		t.Errorf("after both it keeps %v", got)
	}
}

func TestASizeMayBeLostInARemountOnlyIfSpaceWasShort(t *testing.T) {
	file := func(text string) observed.Survey {
		return observed.Survey{"a": {Contents: observed.ContentsOf([]byte(text))}}
	}
	for result, want := range map[int64]exception{-int64(unix.ENOSPC): refused, 0: ""} {
		in := inspectionOf(t, opened+"1: fsync(fd)", 0, 1, 2, 3)
		in.calls[1].Observed.Result = result
		in.log.Surveys = map[uint32]observed.Survey{trace.Unmount: file("ab"), observed.Remount: file("a")}
		if v := in.remount(); v.exception != want || want == "" && v.breach.GetAspect() != messages.AspectSize {
			t.Errorf("after fsync has returned %d, the verdict is %v", result, v)
		}
	}
}

func TestTwoWritesThatReadTheSameAreToldApart(t *testing.T) {
	in := inspectionOf(t, opened+"1: write(fd, 8)\n1: write(fd, 8)\n1: write(fd, 9)", 0, 1, 2, 3, 4, 5, 6, 7)
	for stamp, want := range map[string]string{
		"caaA0000": "what write(fd1, 8) in line 3 wrote", "daaA0000": "what write(fd1, 9) wrote",
	} {
		if got := in.origin([]byte(stamp)); got != want {
			t.Errorf("%s is %s", stamp, got)
		}
	}
}

func TestWhatATruncationHasCutOffMustNotComeBack(t *testing.T) {
	const written = opened + "1: pwrite(fd, 8192, 0)\n"
	survey := observed.Survey{"a": {
		Status:   observed.Status{Mode: unix.S_IFREG},
		Contents: observed.ContentsOf([]byte(strings.Repeat("baaA0000", 512))),
	}}
	inTurn, overlapping := []observed.Time{0, 1, 2, 3, 4, 5, 6, 7}, []observed.Time{0, 1, 2, 5, 4, 6, 7, 8}
	const breach = `After the calls, bytes 2048 to 4095 of "a" are what pwrite(fd1, 8192, 0) wrote. `
	for _, c := range []struct {
		calls string
		times []observed.Time
		want  string
	}{
		{"1: ftruncate(fd, 2048)\n1: fsync(fd)", inTurn, breach + "ftruncate(fd1, 2048) had cut those off."},
		{"1: truncate(\"./a\", 2045)\n1: fsync(fd)", inTurn, breach + `truncate("./a", 2045) had cut those off.`},
		{"2: ftruncate(fd, 2048)\n1: fsync(fd)", overlapping, ""},
		{"1: ftruncate(fd, 4096)\n1: fsync(fd)", inTurn, ""},
		{"1: truncate(\"b\", 0)\n1: fsync(fd)", inTurn, ""},
		{"1: ftruncate(fd, 2048)\n1: rename(\"b\", \"a\")", inTurn, ""},
		{"1: ftruncate(fd, 2048)\n1: insert_range(fd, 0, 4096)", inTurn, ""},
	} {
		if got := inspectionOf(t, written+c.calls, c.times...).cutOffIn(survey).GetText(); got != c.want {
			t.Errorf("%q gives %q", c.calls, got)
		}
	}
}

func TestASerialOrderThatIsWrongItselfJudgesNothing(t *testing.T) {
	in := inspectionOf(t, opened+"1: pwrite(fd, 64, 0)\n2: ftruncate(fd, 0)", 0, 1, 2, 5, 3, 4)
	log := &observed.Log{
		Calls: map[uint32]observed.Call{1: {Began: 0, Returned: 1}, 2: {Began: 2, Returned: 3}, 3: {Began: 4, Returned: 5}},
		Surveys: map[uint32]observed.Survey{trace.Unmount: {"a": {
			Status:   observed.Status{Mode: unix.S_IFREG},
			Contents: observed.ContentsOf([]byte(strings.Repeat("baaA0000", 8))),
		}}},
	}
	if in.isSound(&reference{[]int{0, 1, 2}, log}) || !in.isSound(&reference{[]int{0, 2, 1}, log}) {
		t.Error("the write may outlast the truncation, if and only if it comes second")
	}
}
