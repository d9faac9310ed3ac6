package jobs

import (
	"context"

	"github.com/fsrace/fsrace/actors/campaign"
	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/db"
)

// A Result is where a plan's campaigns stand once they have run.
type Result struct {
	Status   campaign.Status
	Findings []finding.Entry
	Blocks   coverage.Tally // of the file system's own code
	Judged   db.Judged
}

// Fuzz runs or resumes the campaigns of some options, or explores their one program.
func (e *Env) Fuzz(ctx context.Context, o Options) (Result, error) {
	return e.fuzz(ctx, o, func(*Plan) error { return nil })
}

// fuzz lets another job adjust the plan before it runs.
func (e *Env) fuzz(ctx context.Context, o Options, adjust func(*Plan) error) (Result, error) {
	suppressions, err := e.ReadSuppressions()
	if err != nil {
		return Result{}, err
	}
	p, err := e.Prepare(ctx, o)
	if err != nil {
		return Result{}, err
	}
	if err := adjust(p); err != nil {
		return Result{}, err
	}
	store, err := e.Open(ctx, Create)
	if err != nil {
		return Result{}, err
	}
	defer store.Close()
	return p.Conduct(ctx, store, suppressions)
}

// Conduct is Run, and then reads what the campaigns have found. It does so after an interrupt too.
func (p *Plan) Conduct(ctx context.Context, store *storage.Store, suppressions []finding.Suppression) (Result, error) {
	status, err := p.Run(ctx, store)
	if err != nil {
		return Result{}, err
	}
	ctx = context.WithoutCancel(ctx)
	findings, err := query.ReadFindings(ctx, store, suppressions, p.Campaigns...)
	if err != nil {
		return Result{}, err
	}
	reached, err := query.ReadCoverage(ctx, store.Bus, p.Campaigns...)
	if err != nil {
		return Result{}, err
	}
	status.Branches, status.Aliases = reached.Len()
	status.Orders = reached.Orders()
	judged, err := store.DB.Judged(ctx, messages.CampaignIDs(p.Campaigns)...)
	return Result{status, findings.Entries, coverage.Sum(reached.Blocks(p.Sites), p.Targets[0].Folders...), judged}, err
}

// RunFile is Fuzz for the one program in a file.
func (e *Env) RunFile(ctx context.Context, o Options, name string) (Result, error) {
	imported, err := readPrograms(name)
	if err != nil {
		return Result{}, err
	}
	for _, loss := range lossesOf(name, imported) {
		e.Progress.Note(loss.String())
	}
	if o.Program, err = imported.One(name); err != nil {
		return Result{}, BadInput(err)
	}
	o.Schedule = imported.Schedule
	return e.Fuzz(ctx, o)
}
