package actors

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/actors/internal/hunt"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/vmhost"
)

// PendingCrashes returns those about which the base has not been asked. A patch may
// make the kernel fail far from its own lines, so none is left out for where it is.
func (c *Comparison) PendingCrashes(findings Findings) []Crash {
	return slices.DeleteFunc(slices.Clone(findings.Crashes), func(crash Crash) bool {
		_, asked := c.crashes[crash.Id]
		return asked
	})
}

// BlameCrash returns what ReplayCrash found. It is Unclear for a crash that is pending.
func (c *Comparison) BlameCrash(crash Crash) Blame {
	if blame, asked := c.crashes[crash.Id]; asked {
		return blame
	}
	return Unclear
}

// ReplayCrash runs a crash's program in both kernels, until it is plain whether the base has the crash too.
func (c *Comparison) ReplayCrash(ctx context.Context, patched, base Hunter, crash Crash) error {
	instructions, err := corpus.Flatten(crash.Request.Program)
	if err != nil {
		return err
	}
	r := &crashReplay{
		Comparison: c, crash: crash, instructions: instructions, accessed: map[uint32]bool{},
		signature: analysis.SignatureOf(c.Change.TitleInBase(crash.Title), c.Head),
	}
	suspect := hunt.CrashSuspect{
		Schedule: crash.Request.Schedule, NewLine: r.signature.IsForeignTo(c.Base),
		Patched: func(schedule *messages.Schedule) (hunt.Ending, error) { return r.inPatched(ctx, patched, schedule) },
		Base:    func(schedule *messages.Schedule) (hunt.Ending, error) { return r.inBase(ctx, base, schedule) },
	}
	blame, err := suspect.Blame(rand.New(rand.NewPCG(crash.Request.RunId, 0)))
	if err != nil {
		return err
	}
	if c.crashes == nil {
		c.crashes = map[string]Blame{}
	}
	c.crashes[crash.Id] = blame
	return nil
}

type crashReplay struct {
	*Comparison
	crash        Crash
	signature    analysis.Signature // with the base's names
	instructions []*messages.Instruction
	accessed     map[uint32]bool // the base's sites that its runs have come to
	runs         int
}

func (r *crashReplay) inPatched(ctx context.Context, patched Hunter, schedule *messages.Schedule) (hunt.Ending, error) {
	result, err := r.run(ctx, patched, schedule)
	return patched.ending(result, func(title string) bool { return title == r.crash.Title }), err
}

func (r *crashReplay) inBase(ctx context.Context, base Hunter, schedule *messages.Schedule) (hunt.Ending, error) {
	if len(schedule.Holds) > 0 && r.runs == 0 {
		// A hold needs a site of the base, and only a run shows which those are.
		ending, err := r.inBase(ctx, base, &messages.Schedule{})
		if err != nil || ending == hunt.FailedAlike {
			return ending, err
		}
	}
	result, err := r.run(ctx, base, r.forBase(schedule))
	for _, record := range result.Trace {
		if record.Kind == trace.Access {
			r.accessed[uint32(record.PC)] = true
		}
	}
	alike := func(title string) bool { return analysis.SignatureOf(title, r.Base).Covers(r.signature, r.Head) }
	return base.ending(result, alike), err
}

func (r *crashReplay) run(ctx context.Context, in Hunter, schedule *messages.Schedule) (vmhost.Result, error) {
	r.runs++
	in.Progress(fmt.Sprintf("asking the base about crash %s: run %d", r.crash.Id, r.runs))
	return in.VM.Run(ctx, r.instructions, schedule)
}

func (h Hunter) ending(result vmhost.Result, alike func(title string) bool) hunt.Ending {
	switch {
	case !result.Outcome.IsKernelFailure():
		return hunt.Survived
	case alike(h.titleOf(result)):
		return hunt.FailedAlike
	default:
		return hunt.FailedOtherwise
	}
}

// forBase moves a schedule's holds to the base's sites, and drops those at code that the base has not run.
func (r *crashReplay) forBase(schedule *messages.Schedule) *messages.Schedule {
	schedule = proto.CloneOf(schedule)
	sites := slices.Collect(maps.Keys(r.accessed))
	for _, hold := range schedule.Holds {
		hold.Pc = r.Change.Counterpart(hold.Pc, r.Head, r.Base, sites)
		hold.Partner = r.Change.Counterpart(hold.Partner, r.Head, r.Base, sites)
	}
	schedule.Holds = slices.DeleteFunc(schedule.Holds, func(hold *messages.Hold) bool { return hold.Pc == 0 })
	return schedule
}

// titleOf takes a run in which the kernel failed.
func (h Hunter) titleOf(result vmhost.Result) string {
	if result.Trace.Validate() != nil {
		result.Trace = nil
	}
	return h.Checker.Crash(&messages.RunFinished{Outcome: result.Outcome, Console: result.Console}, result.Trace).Title
}
