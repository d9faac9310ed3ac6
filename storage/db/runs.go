package db

import (
	"cmp"
	"context"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

type runRow struct {
	Campaign   string    `ch:"campaign"`
	RunID      uint64    `ch:"run_id"`
	FS         string    `ch:"fs"`
	Outcome    string    `ch:"outcome"`
	Purpose    string    `ch:"purpose"`
	Origin     string    `ch:"origin"`
	Records    uint32    `ch:"records"`
	Accesses   uint32    `ch:"accesses"`
	ResetUS    uint32    `ch:"reset_us"`
	GuestUS    uint32    `ch:"guest_us"`
	FinishedAt time.Time `ch:"finished_at"`
	Program    string    `ch:"program"`
	Results    []int64   `ch:"results"`
	Request    string    `ch:"request"`
	Judged     []string  `ch:"judged"`
	Unjudged   []string  `ch:"unjudged"`
	Batch      uint64    `ch:"batch"`
}

// A Run is what is stored of one, besides its trace.
type Run struct {
	*messages.RunAnalysed
	Program []string // the lines of its text
}

// PutRuns stores runs. Doing so twice is harmless.
func (d *DB) PutRuns(ctx context.Context, campaign *messages.Campaign, runs []Run) error {
	rows := make([]runRow, len(runs))
	for i, r := range runs {
		run := r.Run
		request, err := proto.Marshal(run.Request)
		if err != nil {
			return err
		}
		rows[i] = runRow{
			Campaign: campaign.Id, RunID: run.Request.RunId, FS: campaign.Fs,
			Outcome: run.Outcome.Word(), Purpose: run.Request.Purpose(),
			Origin:  cmp.Or(run.Request.Origin.Word(), run.Request.Predictor),
			Records: run.Records, Accesses: r.Accesses, ResetUS: run.ResetUs, GuestUS: run.GuestUs,
			FinishedAt: run.FinishedAt.AsTime(),
			Program:    strings.Join(r.Program, "\n"), Results: r.Results, Request: string(request),
			Judged: run.Inspected.GetJudged(), Unjudged: run.Inspected.GetUnjudged(), Batch: run.TraceBatch,
		}
	}
	return insert(ctx, d, "run_log", rows)
}

// HasRun reports whether PutRuns has stored a run.
func (d *DB) HasRun(ctx context.Context, campaign string, run uint64) (bool, error) {
	stored, err := d.StoredRuns(ctx, campaign, run)
	return stored[run], err
}

// StoredRuns is HasRun for several at once.
func (d *DB) StoredRuns(ctx context.Context, campaign string, runs ...uint64) (map[uint64]bool, error) {
	type row struct {
		RunID uint64 `ch:"run_id"`
	}
	rows, err := selectAll[row](ctx, d, "SELECT run_id FROM run_log WHERE campaign = ? AND run_id IN ?", campaign, runs)
	stored := map[uint64]bool{}
	for _, r := range rows {
		stored[r.RunID] = true
	}
	return stored, err
}

// TracedRuns returns a campaign's runs whose traces are stored, the oldest first.
func (d *DB) TracedRuns(ctx context.Context, campaign string) (runs []*messages.RunFinished, err error) {
	type row struct {
		Outcome string `ch:"outcome"`
		Request string `ch:"request"`
	}
	rows, err := selectAll[row](ctx, d, `SELECT outcome, request FROM run_log FINAL WHERE campaign = $1
		AND run_id IN (SELECT run_id FROM traced_runs WHERE campaign = $1) ORDER BY run_id`, campaign)
	for _, r := range rows {
		outcome := messages.Outcome_value["OUTCOME_"+strings.ToUpper(r.Outcome)]
		run := &messages.RunFinished{Request: &messages.RunRequested{}, Outcome: messages.Outcome(outcome)}
		if err := proto.Unmarshal([]byte(r.Request), run.Request); err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	return runs, err
}

// SpentRuns returns, for each campaign that has a stored run, the id after its highest.
func (d *DB) SpentRuns(ctx context.Context) (map[string]uint64, error) {
	type row struct {
		Campaign string `ch:"campaign"`
		Limit    uint64 `ch:"spent"`
	}
	rows, err := selectAll[row](ctx, d, "SELECT campaign, max(run_id) + 1 AS spent FROM run_log GROUP BY campaign")
	spent := map[string]uint64{}
	for _, r := range rows {
		spent[r.Campaign] = r.Limit
	}
	return spent, err
}
