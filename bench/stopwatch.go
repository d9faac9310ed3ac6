package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/metrics"
	"time"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/actors/runner"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/sitestat"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/db"
	"github.com/fsrace/fsrace/vmhost"
)

// totals are what some runs took in all, with one step at a time.
type totals struct {
	runs, records int

	reset, guest, transfer, coverage, check, siteStats, store time.Duration

	untraced   time.Duration // the guest's time for the same programs, with no trace
	checkBytes uint64        // what coverage and the check allocated
}

// A stopwatch takes programs through the steps of a run, and times each.
type stopwatch struct {
	vm       *vmhost.VM
	store    *storage.Store
	kernel   *index.Kernel
	target   corpus.Target
	random   *rand.Rand
	progress jobs.Progress

	run uint64
}

// The runs of a stopwatch are stored under this name, which no campaign has.
const stopwatchCampaign = "stopwatch"

var errUnsound = errors.New("the run did not end well")

// time generates programs of three threads, until enough of them have run to their end.
func (s *stopwatch) time(ctx context.Context, programs, calls int) (total totals, err error) {
	const threads, patience = 3, 20
	for tries := 0; total.runs < programs; tries++ {
		if tries == patience*programs {
			return total, fmt.Errorf("too few programs of %d calls run to their end: try another --seed or --fs", calls)
		}
		s.progress.Update(fmt.Sprintf("timing: program %d of %d, of %d calls", total.runs+1, programs, calls))
		program, err := s.target.Generate(s.random, calls)
		if err != nil {
			return total, err
		}
		for i, call := range program.Calls {
			call.Thread = uint32(i % threads)
		}
		// The first time, QEMU translates code and the index names fields, which a campaign soon has done.
		if err = s.take(ctx, program, &totals{}); err == nil {
			err = s.take(ctx, program, &total)
		}
		if err != nil && !errors.Is(err, errUnsound) && !errors.Is(err, vmhost.ErrBadRun) {
			return total, err
		}
	}
	return total, nil
}

func (s *stopwatch) take(ctx context.Context, program *messages.Program, total *totals) error {
	finished, t, err := runner.Run(ctx, s.vm, &messages.RunRequested{Program: program})
	if err != nil {
		return err
	}
	if finished.Outcome != messages.Outcome_OUTCOME_COMPLETE || t.Validate() != nil {
		return errUnsound
	}
	instructions, _ := corpus.Flatten(program) // it has just run
	untraced, err := s.vm.RunUntraced(ctx, instructions)
	if err != nil {
		return err
	}
	if untraced.Outcome != messages.Outcome_OUTCOME_COMPLETE {
		return errUnsound
	}
	total.runs++
	total.records += len(t)
	total.reset += time.Duration(finished.ResetUs) * time.Microsecond
	total.guest += time.Duration(finished.GuestUs) * time.Microsecond
	total.untraced += untraced.Guest
	return s.host(ctx, finished, t, total)
}

func (s *stopwatch) host(ctx context.Context, finished *messages.RunFinished, t trace.Trace, total *totals) error {
	s.run++
	last := time.Now()
	lap := func(step *time.Duration) {
		*step += time.Since(last)
		last = time.Now()
	}

	// Only a worker that cannot store its own traces pays for this.
	_, putErr := s.store.Bus.PutTrace(ctx, stopwatchCampaign, s.run, t)
	err := errors.Join(putErr, t.Validate(), s.store.Bus.DropTrace(ctx, stopwatchCampaign, s.run))
	lap(&total.transfer)
	before := allocated()
	coverage.Of(t)
	lap(&total.coverage)
	run := s.kernel.Index(finished, t)
	analysis.Check(run, func(*messages.Finding) bool { return false })
	lap(&total.check)
	total.checkBytes += allocated() - before
	stats := sitestat.Count(run)
	lap(&total.siteStats)
	_, storeErr := s.store.DB.PutTraces(ctx, stopwatchCampaign, db.Trace{Run: s.run, Records: t})
	err = errors.Join(err, storeErr, s.store.DB.PutSiteStats(ctx, stopwatchCampaign, s.run, stats))
	lap(&total.store)
	return err
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
