package db

import (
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
}

// PutRun stores a run, with the lines of its program's text. Doing so twice is harmless.
func (d *DB) PutRun(ctx context.Context, campaign *messages.Campaign, analysed *messages.RunAnalysed, program []string) error {
	run := analysed.Run
	request, err := proto.Marshal(run.Request)
	if err != nil {
		return err
	}
	return insert(ctx, d, "run_log", []runRow{{
		Campaign: campaign.Id, RunID: run.Request.RunId, FS: campaign.Fs, Outcome: run.Outcome.Word(), Purpose: run.Request.Purpose(), Origin: run.Request.Origin.Word(),
		Records: run.Records, Accesses: analysed.Accesses, ResetUS: run.ResetUs, GuestUS: run.GuestUs, FinishedAt: run.FinishedAt.AsTime(),
		Program: strings.Join(program, "\n"), Results: analysed.Results, Request: string(request),
	}})
}

// HasRun reports whether PutRun has stored a run.
func (d *DB) HasRun(ctx context.Context, campaign string, run uint64) (bool, error) {
	var rows uint64
	err := d.conn.QueryRow(ctx, "SELECT count() FROM run_log WHERE campaign = ? AND run_id = ?", campaign, run).Scan(&rows)
	return rows > 0, err
}

type siteRow struct {
	Campaign string `ch:"campaign"`
	PC       uint32 `ch:"pc"`
	Function string `ch:"function"`
	File     string `ch:"file"`
	Line     uint32 `ch:"line"`
}

// PutSites stores the function and source line of some pcs. Doing so twice is harmless.
func (d *DB) PutSites(ctx context.Context, campaign string, table *messages.SiteTable, pcs []uint32) error {
	var rows []siteRow
	for _, pc := range pcs {
		source := messages.SourceFrame(table.Frames(pc))
		rows = append(rows, siteRow{campaign, pc, table.Function(pc), source.File, source.Line})
	}
	return insert(ctx, d, "sites", rows)
}
