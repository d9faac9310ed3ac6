package archiver

import (
	"context"
	"errors"
	"slices"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/sitestat"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage/db"
)

// An insert costs ClickHouse as much as some 100,000 records do, and small parts have to be merged.
// So traces are gathered, up to this many of them or this many records.
const (
	BatchRuns    = 24
	batchRecords = 2 << 20
)

// Checked is a run with all that is stored of it.
type Checked struct {
	*messages.RunAnalysed
	Trace trace.Trace
	Index func() *index.Run // which most runs that repeat another do not need
}

// A TraceWriter stores the traces of one campaign, and all that is counted in them. A worker's rights are enough for it.
type TraceWriter struct {
	db       *db.DB
	campaign string
	table    *messages.SiteTable
	batch    batch

	// These are stored, or in the batch.
	sites  storedSites
	orders sitestat.LockOrders
}

// A batch is what has been gathered since the last Write.
type batch struct {
	runs     []*messages.RunFinished
	traces   []db.Trace
	records  int
	pcs      []uint32
	locks    []*messages.LockSite
	fields   []*messages.SiteStat
	censuses []census
}

// A census is what is counted in an exploring run.
type census struct {
	run    uint64
	stats  []*messages.SiteStat
	orders []*messages.LockOrder
}

// NewTraceWriter returns one that has stored nothing.
func NewTraceWriter(database *db.DB, campaign string, table *messages.SiteTable) *TraceWriter {
	return &TraceWriter{db: database, campaign: campaign, table: table}
}

// Add puts a run in the batch.
func (w *TraceWriter) Add(run Checked) {
	b, request := &w.batch, run.Run.Request
	b.runs, b.records = append(b.runs, run.Run), b.records+len(run.Trace)
	b.traces = append(b.traces, db.Trace{Run: request.RunId, Records: run.Trace, Evidence: run.IsEvidence()})

	complete := run.Run.Outcome == messages.Outcome_OUTCOME_COMPLETE
	showsHarm := slices.ContainsFunc(run.AllFindings(), func(f *messages.Finding) bool {
		return f.Shown() && f.Harmful()
	}) && run.Trace.Validate() == nil
	pcs, lockSeqs := w.sites.add(run.Trace, complete || showsHarm)
	b.pcs = append(b.pcs, pcs...)
	for _, seq := range lockSeqs {
		b.locks = append(b.locks, sitestat.LockSite(run.Index(), seq))
	}
	switch {
	// Confirmations and trials repeat earlier runs, and would count a few programs many times over.
	case complete && request.Purpose() == messages.Explore:
		b.censuses = append(b.censuses, census{request.RunId, sitestat.Count(run.Index()), w.orders.Add(run.Index())})
	case showsHarm:
		b.fields = append(b.fields, sitestat.Count(run.Index())...)
	}
}

// IsEvidence reports whether the run has shown a finding.
func (run Checked) IsEvidence() bool {
	return slices.ContainsFunc(run.AllFindings(), (*messages.Finding).Shown)
}

// IsFull reports whether the batch is due.
func (w *TraceWriter) IsFull() bool {
	return len(w.batch.runs) >= BatchRuns || w.batch.records >= batchRecords
}

// Write stores the batch, and names it in each of its runs. After a failure it may be called again.
func (w *TraceWriter) Write(ctx context.Context) error {
	if err := w.writeSites(ctx); err != nil {
		return err
	}
	number, err := w.db.PutTraces(ctx, w.campaign, w.batch.traces...)
	if err != nil {
		return err
	}
	for _, run := range w.batch.runs {
		run.TraceBatch = number
	}
	w.batch = batch{}
	return nil
}

func (w *TraceWriter) writeSites(ctx context.Context) error {
	b := &w.batch
	err := errors.Join(
		w.db.PutSites(ctx, w.campaign, w.table, b.pcs),
		w.db.PutLockSites(ctx, w.campaign, w.table, b.locks),
		w.db.PutFields(ctx, w.campaign, b.fields))
	for _, c := range b.censuses {
		if err != nil {
			break
		}
		err = errors.Join(
			w.db.PutSiteStats(ctx, w.campaign, c.run, c.stats),
			w.db.PutLockOrders(ctx, w.campaign, c.run, c.orders))
	}
	return err
}
