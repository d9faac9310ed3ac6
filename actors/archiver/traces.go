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

	// These are stored.
	sites  storedSites
	orders sitestat.LockOrders
}

// NewTraceWriter returns one that has stored nothing.
func NewTraceWriter(database *db.DB, campaign string, table *messages.SiteTable) *TraceWriter {
	return &TraceWriter{db: database, campaign: campaign, table: table}
}

// Write stores a run's trace once, if it is told of any earlier attempt that may have begun to.
func (w *TraceWriter) Write(ctx context.Context, run Checked, repeated bool) error {
	if err := w.writeSites(ctx, run); err != nil {
		w.sites, w.orders = storedSites{}, sitestat.LockOrders{}
		return err
	}
	id, isEvidence := run.Run.Request.RunId, slices.ContainsFunc(run.AllFindings(), (*messages.Finding).Shown)
	if repeated {
		return w.db.EnsureTrace(ctx, w.campaign, id, run.Trace, isEvidence)
	}
	return w.db.ArchiveTrace(ctx, w.campaign, id, run.Trace, isEvidence)
}

func (w *TraceWriter) writeSites(ctx context.Context, run Checked) error {
	request, complete := run.Run.Request, run.Run.Outcome == messages.Outcome_OUTCOME_COMPLETE
	showsHarm := slices.ContainsFunc(run.AllFindings(), func(f *messages.Finding) bool {
		return f.Shown() && f.Harmful()
	}) && run.Trace.Validate() == nil
	pcs, lockSeqs := w.sites.add(run.Trace, complete || showsHarm)
	var locks []*messages.LockSite
	for _, seq := range lockSeqs {
		locks = append(locks, sitestat.LockSite(run.Index(), seq))
	}
	err := errors.Join(w.db.PutSites(ctx, w.campaign, w.table, pcs), w.db.PutLockSites(ctx, w.campaign, w.table, locks))
	switch {
	case err != nil:
		return err
	// Confirmations and trials repeat earlier runs, and would count a few programs many times over.
	case complete && request.Purpose() == messages.Explore:
		return errors.Join(
			w.db.PutSiteStats(ctx, w.campaign, request.RunId, sitestat.Count(run.Index())),
			w.db.PutLockOrders(ctx, w.campaign, request.RunId, w.orders.Add(run.Index())))
	case showsHarm:
		return w.db.PutFields(ctx, w.campaign, sitestat.Count(run.Index()))
	default:
		return nil
	}
}
