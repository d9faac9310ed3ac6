package actors

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/metrics"
	"time"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// Costs are what some runs took in all, with one step at a time.
type Costs struct {
	Runs, Records int

	Reset, Guest, Transfer, Coverage, Check, Census, Store time.Duration

	Untraced   time.Duration // the guest's time for the same programs, with hooks that return at once
	CheckBytes uint64        // what coverage and the check allocated
}

// A Stopwatch takes programs through the steps of a run, and times each.
type Stopwatch struct {
	VM       *vmhost.VM
	Store    *storage.Store
	Checker  *analysis.Checker
	Target   corpus.Target
	Random   *rand.Rand
	Progress func(line string)

	run uint64
}

// The runs of a Stopwatch are stored under this name, which no campaign has.
const stopwatchCampaign = "stopwatch"

var errUnsound = errors.New("the run did not end well")

// Time generates programs of three threads, until enough of them have run to their end.
func (s *Stopwatch) Time(ctx context.Context, programs, calls int) (total Costs, err error) {
	const threads, patience = 3, 20
	for tries := 0; total.Runs < programs; tries++ {
		if tries == patience*programs {
			return total, fmt.Errorf("too few programs of %d calls run to their end: try another --seed or --fs", calls)
		}
		s.Progress(fmt.Sprintf("timing: program %d of %d, of %d calls", total.Runs+1, programs, calls))
		program, err := s.Target.Generate(s.Random, calls)
		if err != nil {
			return total, err
		}
		for i, call := range program.Calls {
			call.Thread = uint32(i % threads)
		}
		// The first time, QEMU translates code and the checker names fields, which a campaign soon has done.
		if err = s.take(ctx, program, &Costs{}); err == nil {
			err = s.take(ctx, program, &total)
		}
		if err != nil && !errors.Is(err, errUnsound) && !errors.Is(err, vmhost.ErrBadRun) {
			return total, err
		}
	}
	return total, nil
}

func (s *Stopwatch) take(ctx context.Context, program *messages.Program, total *Costs) error {
	instructions, err := corpus.Flatten(program)
	if err != nil {
		return err
	}
	traced, err := s.VM.Run(ctx, instructions, nil)
	if err != nil {
		return err
	} else if traced.Outcome != messages.Outcome_OUTCOME_COMPLETE || traced.Trace.Validate() != nil {
		return errUnsound
	}
	untraced, err := s.VM.RunUntraced(ctx, instructions)
	if err != nil {
		return err
	} else if untraced.Outcome != messages.Outcome_OUTCOME_COMPLETE {
		return errUnsound
	}
	total.Runs, total.Records = total.Runs+1, total.Records+len(traced.Trace)
	total.Reset, total.Guest, total.Untraced = total.Reset+traced.Reset, total.Guest+traced.Guest, total.Untraced+untraced.Guest
	return s.host(ctx, traced.Trace, total)
}

func (s *Stopwatch) host(ctx context.Context, t trace.Trace, total *Costs) error {
	s.run++
	last := time.Now()
	lap := func(step *time.Duration) { *step, last = *step+time.Since(last), time.Now() }

	_, putErr := s.Store.PutTrace(ctx, stopwatchCampaign, s.run, t)
	err := errors.Join(putErr, t.Validate(), s.Store.DropTrace(ctx, stopwatchCampaign, s.run))
	lap(&total.Transfer)
	before := allocated()
	coverage.Of(t)
	lap(&total.Coverage)
	s.Checker.Check(t, func(*messages.Race) bool { return false })
	lap(&total.Check)
	total.CheckBytes += allocated() - before
	stats := s.Checker.Census(t)
	lap(&total.Census)
	err = errors.Join(err, s.Store.PutSiteStats(ctx, stopwatchCampaign, s.run, stats), s.Store.ArchiveTrace(ctx, stopwatchCampaign, s.run, t, false))
	lap(&total.Store)
	return err
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
