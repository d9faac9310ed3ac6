// Package archiver writes runs and traces to ClickHouse. Its actor takes each run
// from the bus, with the trace if that comes from a worker that cannot store it.
package archiver

import (
	"errors"
	"sync"
	"time"

	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
)

// ClickHouse makes a part of each insert, so runs that come faster than this wait for each other.
const interval = 3 * time.Second

// Hurry tells an archiver that no more runs will come to wait for.
type Hurry struct{}

// Config is what an archiver is told as it starts.
type Config struct {
	Campaign *messages.Campaign
	Sites    *messages.SiteTable
	Bus      *bus.Bus
	DB       *db.DB
	Queue    *bus.Queue
}

// New returns an archiver.
func (config Config) New() mailbox.Actor {
	return &archiver{
		Config: config, kernel: index.NewKernel(config.Campaign.Fs, config.Sites),
		traces: NewTraceWriter(config.DB, config.Campaign.Id, config.Sites),
	}
}

type archiver struct {
	Config
	kernel *index.Kernel
	feed   *mailbox.Feed
	traces *TraceWriter
}

func (a *archiver) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case mailbox.Started:
		a.feed = mailbox.InBatches(a.Queue)
		a.feed.Interval = interval
		mailbox.Consume[*messages.RunAnalysed](c, a.feed)
	case Hurry:
		a.feed.Hurry()
	case mailbox.Batch[*messages.RunAnalysed]:
		return a.archive(c, message.Messages, message.Repeated)
	}
	return nil
}

// archive stores the runs' own rows last, so that one which has a row is whole. It asks
// for those rows even if the messages are new: the bus forgets a run's first attempt in time.
func (a *archiver) archive(c *mailbox.Context, runs []*messages.RunAnalysed, repeated bool) error {
	if repeated { // what the last attempt has gathered is not stored
		a.traces = NewTraceWriter(a.DB, a.Campaign.Id, a.Sites)
	}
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
		err = a.takeTrace(c, analysed)
		if errors.Is(err, errArchived) {
			continue
		}
		if err != nil {
			return err
		}
		rows = append(rows, db.Run{RunAnalysed: analysed, Program: program})
	}
	if err := a.traces.Write(c); err != nil {
		return err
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

func (a *archiver) takeTrace(c *mailbox.Context, analysed *messages.RunAnalysed) error {
	run, id := analysed.Run, analysed.Run.Request.RunId
	if len(run.TraceBlocks) == 0 {
		return nil
	}
	t, err := a.Bus.FetchTrace(c, run)
	if errors.Is(err, bus.ErrTraceGone) {
		if stored, err := a.DB.HasRun(c, a.Campaign.Id, id); err != nil || !stored {
			return err // a power cut has taken the trace, and the run is kept without it
		}
		return errArchived
	}
	if err != nil && !errors.Is(err, trace.ErrCorrupt) {
		return err
	}
	indexed := sync.OnceValue(func() *index.Run { return a.kernel.Index(run, t) })
	a.traces.Add(Checked{analysed, t, indexed})
	if !a.traces.IsFull() {
		return nil
	}
	return a.traces.Write(c)
}
