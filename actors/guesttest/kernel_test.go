package guesttest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/vmhost"
)

func TestEveryHookAndOptionIsInTheGuest(t *testing.T) {
	if unseen := guest().Unseen; len(unseen) > 0 {
		t.Errorf("Linux %s lacks %q", guest().Release, unseen)
	}
}

func TestProgramsMakeLargeFolios(t *testing.T) {
	profiles := map[string]string{"xfs": vmhost.DefaultProfile, "tmpfs": "huge"}
	if sites().FileOf("ext4_set_inode_mapping_order") != "" {
		profiles["ext4"] = vmhost.DefaultProfile
	}
	if sites().FileOf("btrfs_set_inode_mapping_order") != "" {
		profiles["btrfs"] = vmhost.DefaultProfile
	}
	program := parse("1: fd = open(\"a\", O_RDWR|O_CREAT, 0644)\n1: pwrite(fd, 65536, 0)")
	for fs, profile := range profiles {
		run := benchOn(t, must(vmhost.Builtin().Find(fs, profile))).trace(t, program, nil)
		ofWrite := func(kind trace.Kind) int {
			return slices.IndexFunc(run, func(r trace.Record) bool { return r.Kind == kind && r.Size == 1 })
		}
		// No slab is as large.
		if !slices.ContainsFunc(run[ofWrite(trace.Syscall):ofWrite(trace.Return)], func(r trace.Record) bool {
			return r.Kind == trace.Alloc && r.Size >= 65536
		}) {
			t.Errorf("a write on %s made no large folio", fs)
		}
	}
}

func TestAHoldFindsAVisitPastSixteenBits(t *testing.T) {
	const visit = 66_000
	b, program := newBench(t, "planted"), parse(`1: getxattr(".", "often")`)
	isVisit := func(r trace.Record) bool {
		return r.Kind == trace.Access && r.Writes() && sites().Function(uint32(r.PC)) == "write_often"
	}
	free := b.trace(t, program, nil)
	pc := uint32(free[slices.IndexFunc(free, isVisit)].PC)
	hold := &messages.Hold{Pc: pc, Partner: pc, Skip: visit, Tries: 1, PatienceUs: 10}
	held := b.trace(t, program, &messages.Schedule{Holds: []*messages.Hold{hold}})
	held = held[:max(0, slices.IndexFunc(held, func(r trace.Record) bool { return r.Kind == trace.Hold }))]
	if !slices.Equal(held, free[:len(held)]) {
		t.Error("the run differs before its hold")
	}
	passed := len(slices.DeleteFunc(held, func(r trace.Record) bool { return !isVisit(r) }))
	if passed != visit {
		t.Errorf("the hold came after %d visits", passed)
	}
}

func TestAPlantedSoftirqKeepsItsWritesThroughInterrupts(t *testing.T) {
	writes, interrupts := 0, 0
	for _, r := range newBench(t, "planted").trace(t, parse(`1: getxattr(".", "interrupted")`), nil) {
		if r.Kind == trace.Begin {
			interrupts++
		}
		if r.Kind == trace.Access && r.Changes() && r.CPU.Level() == 1 {
			writes++
		}
	}
	if writes != 70_000 || interrupts < 1000 {
		t.Errorf("%d writes are known to have changed their word, with %d interrupts", writes, interrupts)
	}
}

func TestAPlantedSpinBehindOurOwnParkEnds(t *testing.T) {
	b, program := newBench(t, "planted"), parse("1: getxattr(\".\", \"busy\")\n2: getxattr(\".\", \"poll\")")
	var park *messages.Hold
	for _, r := range b.trace(t, program, &messages.Schedule{InTurn: true}) {
		if r.Kind == trace.Access && sites().Function(uint32(r.PC)) == "be_busy" {
			park = &messages.Hold{Mode: messages.HoldMode_HOLD_MODE_PARK, Pc: uint32(r.PC), Until: 2}
		}
	}
	if run := parkedRun(t, b, program, park); run.Outcome.IsKernelFailure() || len(run.Trace) < 100_000 {
		t.Errorf("the run is %s, with %d records", run.Outcome.Word(), len(run.Trace))
	}
}

func TestAPlantedLoopIsWaitedOutOnlyOnce(t *testing.T) {
	machine := must(guest().Machine(t.Context(), fileSystem("planted")))
	machine.RunLimit = 15 * time.Second
	vm := must(machine.Start(t.Context()))
	defer vm.Close()
	b, spin := bench{vm, index.NewKernel("planted", sites())}, parse(`1: getxattr(".", "spin")`)
	var took time.Duration
	for range 2 {
		began := time.Now()
		run := must(b.session().Run(t.Context(), &messages.RunRequested{Program: spin}))
		if took = time.Since(began); run.Outcome != messages.Outcome_OUTCOME_HUNG {
			t.Fatalf("the run is %s", run.Outcome.Word())
		}
	}
	if took >= machine.RunLimit {
		t.Errorf("the second run took %s", took)
	}
}

func TestTheConsoleIsWholeWhenARunEnds(t *testing.T) {
	fs := fileSystem("tmpfs")
	fs.MountOptions = "nonsense"
	_, err := must(guest().Machine(t.Context(), fs)).Rehearse(t.Context())
	if !strings.Contains(fmt.Sprint(err), "Unknown parameter 'nonsense'") {
		t.Errorf("got %v", err)
	}
}
