// Package archiver is the actor that moves each run and its trace from the bus to ClickHouse.
package archiver

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/actors/tracecache"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/sitestat"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
)

// ClickHouse makes a part of each insert, so runs that come faster than this wait for each other.
const interval = time.Second

// Hurry tells an archiver that no more runs will come to wait for.
type Hurry struct{}

// Config is what an archiver is told as it starts.
type Config struct {
	Campaign *messages.Campaign
	Sites    *messages.SiteTable
	Bus      *bus.Bus
	DB       *db.DB
	Queue    *bus.Queue
	Traces   tracecache.Client
}

// New returns an archiver.
func (config Config) New() mailbox.Actor {
	return &archiver{Config: config, kernel: index.NewKernel(config.Campaign.Fs, config.Sites)}
}

type archiver struct {
	Config
	kernel *index.Kernel
	feed   *mailbox.Feed
	stored storedSites
	orders sitestat.LockOrders // that are stored
}

func (a *archiver) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case mailbox.Started:
		a.feed = mailbox.InBatches(a.Queue)
		a.feed.Interval = interval
		mailbox.Consume[*messages.RunAnalysed](c, a.feed)
	case Hurry:
		a.feed.Interval = 0
	case mailbox.Batch[*messages.RunAnalysed]:
		return a.archive(c, message.Messages, message.Repeated)
	}
	return nil
}

// archive stores the runs' own rows last, so that one which has a row is whole. It asks
// for those rows even if the messages are new: the bus forgets a run's first attempt in time.
func (a *archiver) archive(c *mailbox.Context, runs []*messages.RunAnalysed, repeated bool) error {
	var ids []uint64
	for _, analysed := range runs {
		ids = append(ids, analysed.Run.Request.RunId)
	}
	stored, err := a.DB.StoredRuns(c, a.Campaign.Id, ids...)
	if err != nil {
		return err
	}
	var rows []db.Run
	for i, analysed := range runs {
		if stored[ids[i]] {
			continue
		}
		stored[ids[i]] = true
		program, err := corpus.Format(analysed.Run.Request.Program)
		if err != nil {
			return err
		}
		err = a.storeTrace(c, analysed, repeated)
		if errors.Is(err, errArchived) {
			continue
		}
		if err != nil {
			return err
		}
		rows = append(rows, db.Run{RunAnalysed: analysed, Program: program})
	}
	if err := a.DB.PutRuns(c, a.Campaign, rows); err != nil {
		return err
	}
	return a.dropTraces(c, runs)
}

func (a *archiver) dropTraces(c *mailbox.Context, runs []*messages.RunAnalysed) error {
	for _, analysed := range runs {
		if len(analysed.Run.TraceBlocks) == 0 {
			continue
		}
		if err := a.Bus.DropTrace(c, a.Campaign.Id, analysed.Run.Request.RunId); err != nil {
			return err
		}
	}
	return nil
}

var errArchived = errors.New("another archiver has stored the run meanwhile")

func (a *archiver) storeTrace(c *mailbox.Context, analysed *messages.RunAnalysed, repeated bool) error {
	run, id := analysed.Run, analysed.Run.Request.RunId
	if len(run.TraceBlocks) == 0 {
		return nil
	}
	t, err := a.Traces.Get(c, run)
	if errors.Is(err, bus.ErrTraceGone) {
		if stored, err := a.DB.HasRun(c, a.Campaign.Id, id); err != nil || !stored {
			return err // a power cut has taken the trace, and the run is kept without it
		}
		return errArchived
	}
	if err != nil && !errors.Is(err, trace.ErrCorrupt) {
		return err
	}
	if err := a.storeSites(c, analysed, t); err != nil {
		return err
	}
	isEvidence := slices.ContainsFunc(analysed.AllFindings(), (*messages.Finding).Shown)
	if repeated {
		return a.DB.EnsureTrace(c, a.Campaign.Id, id, t, isEvidence)
	}
	return a.DB.ArchiveTrace(c, a.Campaign.Id, id, t, isEvidence)
}

// storeSites indexes the trace only if it has to, which most runs that repeat another do not need.
func (a *archiver) storeSites(c *mailbox.Context, analysed *messages.RunAnalysed, t trace.Trace) error {
	finished, id := analysed.Run, analysed.Run.Request.RunId
	complete := finished.Outcome == messages.Outcome_OUTCOME_COMPLETE
	showsHarm := slices.ContainsFunc(analysed.AllFindings(), func(f *messages.Finding) bool {
		return f.Shown() && f.Harmful()
	}) && t.Validate() == nil
	indexed := sync.OnceValue(func() *index.Run { return a.kernel.Index(finished, t) })
	pcs, lockSeqs := a.stored.add(t, complete || showsHarm)
	var locks []*messages.LockSite
	for _, seq := range lockSeqs {
		locks = append(locks, sitestat.LockSite(indexed(), seq))
	}
	err := errors.Join(
		a.DB.PutSites(c, a.Campaign.Id, a.Sites, pcs),
		a.DB.PutLockSites(c, a.Campaign.Id, a.Sites, locks))
	switch {
	case err != nil:
	// Confirmations and trials repeat earlier runs, and would count a few programs many times over.
	case complete && finished.Request.Purpose() == messages.Explore:
		err = errors.Join(
			a.DB.PutSiteStats(c, a.Campaign.Id, id, sitestat.Count(indexed())),
			a.DB.PutLockOrders(c, a.Campaign.Id, id, a.orders.Add(indexed())))
	case showsHarm:
		err = a.DB.PutFields(c, a.Campaign.Id, sitestat.Count(indexed()))
	}
	if err != nil {
		a.stored, a.orders = storedSites{}, sitestat.LockOrders{}
	}
	return err
}
