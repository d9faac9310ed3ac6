package actors

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage"
)

// ClickHouse makes a part of each insert, so runs that come faster than this wait for each other.
const archiveInterval = time.Second

// An archiver moves each run and its trace from the bus to ClickHouse.
type archiver struct {
	*campaign
	analysis    *analysis.Checker
	storedSites map[trace.PC]bool // only to save writing them again
	storedLocks map[lockSite]bool // likewise
}

type lockSite struct {
	pc    trace.PC
	class uint32
}

func (c *campaign) newArchiver(context.Context) (behaviour, error) {
	return &archiver{c, analysis.NewChecker(c.Identity.Fs, c.Sites), map[trace.PC]bool{}, map[lockSite]bool{}}, nil
}

func (a *archiver) step(ctx context.Context) error {
	if !a.board.read().ending {
		defer func(began time.Time) { sleep(ctx, archiveInterval-time.Since(began)) }(time.Now())
	}
	tried := false
	return receive(ctx, a.post, a.queues.archiver, batch, func(runs []*messages.RunAnalysed, repeated bool) error {
		repeated, tried = repeated || tried, true
		return a.archive(ctx, runs, repeated)
	})
}

// archive stores the runs' own rows last, so that one which has a row is whole. It
// asks for those rows even if the messages are new: the bus forgets a run's first attempt in time.
func (a *archiver) archive(ctx context.Context, runs []*messages.RunAnalysed, repeated bool) error {
	var ids []uint64
	for _, analysed := range runs {
		ids = append(ids, analysed.Run.Request.RunId)
	}
	stored, err := a.Store.StoredRuns(ctx, a.ID(), ids...)
	if err != nil {
		return err
	}
	var rows []storage.Run
	for i, analysed := range runs {
		if stored[ids[i]] {
			continue
		}
		stored[ids[i]] = true
		program, err := corpus.Format(analysed.Run.Request.Program)
		if err == nil {
			err = a.storeTrace(ctx, analysed, repeated)
		}
		if errors.Is(err, errArchived) {
			continue
		} else if err != nil {
			return err
		}
		rows = append(rows, storage.Run{RunAnalysed: analysed, Program: program})
	}
	err = a.Store.PutRuns(ctx, a.Identity, rows)
	for i := 0; err == nil && i < len(runs); i++ {
		if len(runs[i].Run.TraceBlocks) > 0 {
			err = a.Store.DropTrace(ctx, a.ID(), ids[i])
		}
	}
	return err
}

var errArchived = errors.New("another archiver has stored the run meanwhile")

func (a *archiver) storeTrace(ctx context.Context, analysed *messages.RunAnalysed, repeated bool) error {
	run, id := analysed.Run, analysed.Run.Request.RunId
	if len(run.TraceBlocks) == 0 {
		return nil
	}
	t, err := a.crew.traceOf(ctx, run)
	if errors.Is(err, storage.ErrTraceGone) {
		if stored, err := a.Store.HasRun(ctx, a.ID(), id); err != nil || !stored {
			return err // a power cut has taken the trace, and the run is kept without it
		}
		return errArchived
	}
	if err != nil && !errors.Is(err, trace.ErrCorrupt) {
		return err
	}
	sound := run.Outcome == messages.Outcome_OUTCOME_COMPLETE
	if err := errors.Join(a.storeSites(ctx, t), a.storeLocks(ctx, t, sound)); err != nil {
		return err
	}
	// Confirmations and trials repeat earlier runs, and would count a few programs many times over.
	if sound && run.Request.Purpose() == messages.Explore {
		if err := a.Store.PutSiteStats(ctx, a.ID(), id, a.analysis.Census(t)); err != nil {
			return err
		}
	}
	evidence := analysed.Crash != nil || slices.ContainsFunc(analysed.Races, (*messages.Race).Shown)
	if repeated {
		return a.Store.EnsureTrace(ctx, a.ID(), id, t, evidence)
	}
	return a.Store.ArchiveTrace(ctx, a.ID(), id, t, evidence)
}

func (a *archiver) storeSites(ctx context.Context, t trace.Trace) error {
	var fresh []uint32
	var recent [1 << 14]trace.PC // spares most accesses the map
	for seq := range t {
		r := &t[seq]
		if seen := &recent[int(r.PC)%len(recent)]; r.Kind == trace.Access && *seen != r.PC {
			if *seen = r.PC; !a.storedSites[r.PC] {
				a.storedSites[r.PC], fresh = true, append(fresh, uint32(r.PC))
			}
		}
	}
	err := a.Store.PutSites(ctx, a.ID(), a.Sites, fresh)
	if err != nil {
		clear(a.storedSites)
	}
	return err
}

// storeLocks names each place after the first lock that it is seen to handle.
func (a *archiver) storeLocks(ctx context.Context, t trace.Trace, sound bool) error {
	var fresh []int
	var recent [1 << 12]lockSite // spares most records the map
	for seq := 0; sound && seq < len(t); seq++ {
		r := &t[seq]
		if site, seen := (lockSite{r.PC, r.Size}), &recent[int(r.PC)%len(recent)]; r.Kind >= trace.Lock && r.Kind <= trace.Downgrade && *seen != site {
			if *seen = site; !a.storedLocks[site] {
				a.storedLocks[site], fresh = true, append(fresh, seq)
			}
		}
	}
	err := a.Store.PutLockSites(ctx, a.ID(), a.Sites, a.analysis.LockSites(t, fresh))
	if err != nil {
		clear(a.storedLocks)
	}
	return err
}
