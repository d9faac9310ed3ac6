package jobs

import (
	"context"
	"errors"
	"fmt"

	"github.com/fsrace/fsrace/actors/campaign"
	"github.com/fsrace/fsrace/actors/ledger"
	"github.com/fsrace/fsrace/actors/projector"
	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// Rechecked is what came of checking stored traces again.
type Rechecked struct {
	Traces  int
	News    []finding.Entry // that were not known, or not known to happen; without harm that is only predicted
	Skipped error           // says which campaigns could not be checked
}

// Recheck gives the stored traces of one file system, or of all, to today's oracles, and records
// what is new. It needs no VM. A campaign confirms new predictions when it next runs.
func (e *Env) Recheck(ctx context.Context, fs string) (Rechecked, error) {
	suppressions, err := e.ReadSuppressions()
	if err != nil {
		return Rechecked{}, err
	}
	store, err := e.Open(ctx, Existing)
	if err != nil {
		return Rechecked{}, err
	}
	defer store.Close()
	campaigns, err := campaignsOn(ctx, store, fs)
	if err != nil {
		return Rechecked{}, err
	}
	r := rechecker{Env: e, store: store, news: map[string]bool{}}
	for _, c := range campaigns {
		sites, missing := e.SitesOf(ctx, store, c)
		if missing != nil {
			r.Skipped = errors.Join(r.Skipped, fmt.Errorf("campaign %s was not checked: %w", c.Id, missing))
		} else if err := r.recheck(ctx, c, sites); err != nil {
			return Rechecked{}, err
		}
	}
	findings, err := query.ReadFindings(ctx, store, suppressions, campaigns...)
	if err != nil {
		return Rechecked{}, err
	}
	r.News = finding.Filter(findings.Entries, func(e finding.Entry) bool { return r.news[e.Id] && !e.IsCandidate() })
	return r.Rechecked, nil
}

type rechecker struct {
	*Env
	Rechecked
	store *storage.Store
	news  map[string]bool
}

func (r *rechecker) recheck(ctx context.Context, c *messages.Campaign, sites *messages.SiteTable) error {
	var known ledger.Ledger
	runs, err := r.store.DB.TracedRuns(ctx, c.Id)
	if err = errors.Join(err, r.store.Bus.Journal(c.Id, messages.LedgerJournal, known.Apply).Restore(ctx)); err != nil {
		return err
	}
	kernel := index.NewKernel(c.Fs, sites)
	for i, run := range runs {
		r.Progress.Update(fmt.Sprintf("checking %s: trace %d of %d", c.Id, i+1, len(runs)))
		t, err := r.store.DB.ArchivedTrace(ctx, c.Id, run.Request.RunId)
		if err != nil {
			return err
		}
		if len(t) == 0 || t.Validate() != nil {
			continue
		}
		r.Traces++
		// A stored run has no console, so it is checked as if the kernel had not failed in it. And
		// as run 0, a prediction is news only if none like it is known.
		asked := &messages.RunRequested{Schedule: run.Request.Schedule}
		indexed := kernel.Index(&messages.RunFinished{Request: run.Request}, t)
		findings := analysis.Check(indexed, func(f *messages.Finding) bool { return known.Wants(f, asked) })
		if err := r.record(ctx, c.Id, &known, run, findings); err != nil {
			return err
		}
	}
	if err := campaign.SettleLedger(ctx, r.store, c, r.Progress.Note); err != nil {
		return err
	}
	return projector.Config{Kernel: c.Kernel, Sites: sites, Store: r.store}.CatchUp(ctx)
}

// record sends findings to the campaign's ledger, and adds them to our replica of that.
func (r *rechecker) record(
	ctx context.Context, id string, known *ledger.Ledger, run *messages.RunFinished, findings []*messages.Finding,
) error {
	if len(findings) == 0 {
		return nil
	}
	analysed := &messages.RunAnalysed{Run: run}
	for _, f := range findings {
		analysed.AddFinding(f)
		if !known.Knows(f.Id) || f.Confirmed && !known.Happened(f.Id) {
			r.news[f.Id] = true
		}
	}
	// Any campaign that ends sweeps the queue away if it is empty, so it is opened each time.
	if _, err := queues.Open(ctx, r.store.Bus, id, queues.Ledger); err != nil {
		return err
	}
	if _, err := r.store.Bus.Publish(ctx, id, messages.Rechecked, run.Request.RunId, analysed); err != nil {
		return err
	}
	for _, event := range known.Decide(analysed) {
		known.Apply(event)
	}
	return nil
}
