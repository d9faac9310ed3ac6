package db

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

type campaignRow struct {
	Campaign      string    `ch:"campaign"`
	FS            string    `ch:"fs"`
	Kernel        string    `ch:"kernel"`
	KernelRelease string    `ch:"kernel_release"`
	Mkfs          string    `ch:"mkfs"`
	MountOptions  string    `ch:"mount_options"`
	StartedAt     time.Time `ch:"started_at"`
	Profile       string    `ch:"profile"`
	Extras        []string  `ch:"extras"`
}

// findingColumns are those that race_log and finding_log both have.
type findingColumns struct {
	Campaign       string    `ch:"campaign"`
	ID             string    `ch:"id"`
	FS             string    `ch:"fs"`
	Confirmed      bool      `ch:"confirmed"`
	Functions      []string  `ch:"functions"`
	StackFunctions []string  `ch:"stack_functions"`
	Field          string    `ch:"field"`
	Group          string    `ch:"finding"`
	HiddenBy       string    `ch:"hidden_by"`
	RunID          uint64    `ch:"run_id"`
	SeenAt         time.Time `ch:"seen_at"`
	Locations      []string  `ch:"locations"`
	Evidence       []string  `ch:"evidence"`
	EventNS        int64     `ch:"event_ns"`
	Seqs           []uint32  `ch:"seqs"`
}

type findingRow struct {
	findingColumns
	Kind  string `ch:"kind"`
	Title string `ch:"title"`
}

type raceRow struct {
	findingColumns
	Locks [][]string `ch:"locks"`
}

type seedRow struct {
	Campaign string    `ch:"campaign"`
	ID       string    `ch:"id"`
	RunID    uint64    `ch:"run_id"`
	Calls    []string  `ch:"calls"`
	Program  string    `ch:"program"`
	AddedAt  time.Time `ch:"added_at"`
}

// An Aside is a message that was set aside.
type Aside struct {
	Campaign string    `ch:"campaign"`
	Queue    string    `ch:"queue"`
	Subject  string    `ch:"subject"`
	RunID    uint64    `ch:"run_id"`
	Error    string    `ch:"error"`
	SetAt    time.Time `ch:"set_at"`
}

type crashRow struct {
	Campaign  string    `ch:"campaign"`
	ID        string    `ch:"id"`
	Title     string    `ch:"title"`
	Console   string    `ch:"console"`
	RunID     uint64    `ch:"run_id"`
	FirstSeen time.Time `ch:"first_seen"`
}

type coverageRow struct {
	Campaign  string    `ch:"campaign"`
	Kind      string    `ch:"kind"`
	From      uint32    `ch:"from_pc"`
	To        uint32    `ch:"to_pc"`
	RunID     uint64    `ch:"run_id"`
	FirstSeen time.Time `ch:"first_seen"`
}

// A Projection is the rows that some events come to. Its zero value has none.
type Projection struct {
	Format func(*messages.Program) ([]string, error) // if nil, seeds are stored without their text

	seeds     []seedRow
	asides    []Aside
	campaigns []campaignRow
	findings  []findingRow
	races     []raceRow
	crashes   []crashRow
	coverage  []coverageRow
}

// Add turns one event of a campaign into rows.
func (p *Projection) Add(campaign string, event *messages.Event) {
	at := event.Time.AsTime()
	if finding := event.Finding(); finding != nil {
		p.addFinding(campaign, finding, at)
	}
	switch change := event.Change.(type) {
	case *messages.Event_CampaignStarted:
		c := change.CampaignStarted
		row := campaignRow{campaign, c.Fs, c.Kernel, c.KernelRelease, c.Mkfs, c.MountOptions, at, c.Profile, c.Extras}
		p.campaigns = append(p.campaigns, row)
	case *messages.Event_SeedAdded:
		p.addSeed(campaign, change.SeedAdded, at)
	case *messages.Event_SetAside:
		a := change.SetAside
		p.asides = append(p.asides, Aside{campaign, a.Queue, a.Subject, a.RunId, a.Error, at})
	case *messages.Event_CoverageGrew:
		grew := change.CoverageGrew
		row := coverageRow{Campaign: campaign, RunID: grew.RunId, FirstSeen: at}
		p.addCoverage(row, "branch", grew.Coverage.GetBranches())
		p.addCoverage(row, "alias", grew.Coverage.GetAliases())
		p.addCoverage(row, "order", grew.Coverage.GetOrders())
	}
}

func (p *Projection) addFinding(campaign string, f *messages.Finding, at time.Time) {
	columns := findingColumns{
		Campaign: campaign, ID: f.Id, FS: f.Fs, Confirmed: f.Confirmed,
		Functions: f.Functions, StackFunctions: f.StackFunctions(), Field: f.Field, Group: f.Group,
		HiddenBy: f.HiddenBy, RunID: f.RunId, Locations: f.Locations(), Evidence: f.EvidenceKinds(),
		SeenAt: at, EventNS: at.UnixNano(), Seqs: f.Seqs(),
	}
	if f.Kind == messages.KindDataRace {
		p.addRace(columns, f.Race)
		return
	}
	p.findings = append(p.findings, findingRow{columns, f.Kind, f.Title})
	if f.IsCrash() {
		p.crashes = append(p.crashes, crashRow{campaign, f.Id, f.Title, f.Console, f.RunId, at})
	}
}

// addRace gives a location and a list of locks for each of the two sides, even for one that is missing.
func (p *Projection) addRace(columns findingColumns, race *messages.Race) {
	first, second := race.GetFirst(), race.GetSecond()
	columns.Locations = []string{first.Location(), second.Location()}
	p.races = append(p.races, raceRow{columns, [][]string{first.LockNames(), second.LockNames()}})
}

func (p *Projection) addSeed(campaign string, seed *messages.SeedAdded, at time.Time) {
	packed, _ := proto.MarshalOptions{Deterministic: true}.Marshal(seed.Program) // it has just been unpacked
	row := seedRow{Campaign: campaign, ID: messages.ID(string(packed)), RunID: seed.RunId, AddedAt: at}
	for _, call := range seed.Program.GetCalls() {
		row.Calls = append(row.Calls, call.Name)
	}
	if p.Format != nil {
		lines, _ := p.Format(seed.Program) // one with the calls of a newer fsrace has no text
		row.Program = strings.Join(lines, "\n")
	}
	p.seeds = append(p.seeds, row)
}

func (p *Projection) addCoverage(row coverageRow, kind string, elements []uint64) {
	row.Kind = kind
	for _, element := range elements {
		row.From, row.To = uint32(element>>32), uint32(element)
		p.coverage = append(p.coverage, row)
	}
}

// Project stores the rows. Doing so twice is harmless.
func (d *DB) Project(ctx context.Context, p *Projection) error { return d.project(ctx, p, "") }

// projections are the tables that project writes.
var projections = []string{
	"campaign_log", "finding_log", "race_log", "crash_log", "coverage_log", "seed_log", "aside_log",
}

func (d *DB) project(ctx context.Context, p *Projection, suffix string) error {
	return errors.Join(
		insert(ctx, d, "campaign_log"+suffix, p.campaigns),
		insert(ctx, d, "finding_log"+suffix, p.findings),
		insert(ctx, d, "race_log"+suffix, p.races),
		insert(ctx, d, "crash_log"+suffix, p.crashes),
		insert(ctx, d, "coverage_log"+suffix, p.coverage),
		insert(ctx, d, "seed_log"+suffix, p.seeds),
		insert(ctx, d, "aside_log"+suffix, p.asides),
	)
}

// nextSuffix ends the name of a table that is to take a projection's place.
const nextSuffix = "_next"

// Reproject has fill write to empty tables, which then take the projections' places. Until then queries see
// the old ones, and if it is interrupted they stay. If fill's events are not whole, or come to fewer rows than
// a projection has, their rows are only added to it.
func (d *DB) Reproject(ctx context.Context, whole bool, fill func(project func(*Projection) error) error) error {
	for _, table := range projections {
		if err := d.exec(ctx, "CREATE OR REPLACE TABLE "+table+nextSuffix+" AS "+table); err != nil {
			return err
		}
	}
	if err := fill(func(p *Projection) error { return d.project(ctx, p, nextSuffix) }); err != nil {
		return err
	}
	shrinks, err := d.shrinks(ctx)
	if err != nil {
		return err
	}
	adopt := "EXCHANGE TABLES %s AND %s"
	if shrinks || !whole {
		adopt = "INSERT INTO %s SELECT * FROM %s"
	}
	for _, table := range projections {
		next := table + nextSuffix
		statement := fmt.Sprintf(adopt, table, next)
		if err := d.write(ctx, table, func() error { return d.exec(ctx, statement) }); err != nil {
			return err
		}
		if err := d.exec(ctx, "DROP TABLE "+next+" SYNC"); err != nil {
			return err
		}
	}
	return nil
}

// shrinks reports whether some campaign would have fewer rows in the next tables, as it would
// if they were filled from another server's journals, or from an older copy. A row of no campaign is no loss.
func (d *DB) shrinks(ctx context.Context) (bool, error) {
	for _, table := range projections {
		campaigns, err := d.count(ctx, fmt.Sprintf(`SELECT count() FROM (
			SELECT campaign FROM (SELECT campaign, 1 AS n FROM %s FINAL UNION ALL SELECT campaign, -1 FROM %s FINAL)
			WHERE campaign != '' GROUP BY campaign HAVING sum(n) > 0)`, table, table+nextSuffix))
		if campaigns > 0 || err != nil {
			return true, err
		}
	}
	return false, nil
}
