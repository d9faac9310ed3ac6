package db

import (
	"context"
	"errors"
	"time"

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
}

type raceRow struct {
	Campaign  string    `ch:"campaign"`
	ID        string    `ch:"id"`
	FS        string    `ch:"fs"`
	Confirmed bool      `ch:"confirmed"`
	Functions []string  `ch:"functions"`
	Field     string    `ch:"field"`
	Finding   string    `ch:"finding"`
	HiddenBy  string    `ch:"hidden_by"`
	RunID     uint64    `ch:"run_id"`
	SeenAt    time.Time `ch:"seen_at"`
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
	campaigns []campaignRow
	races     []raceRow
	crashes   []crashRow
	coverage  []coverageRow
}

// Add turns one event of a campaign into rows.
func (p *Projection) Add(campaign string, event *messages.Event) {
	at := event.Time.AsTime()
	switch change := event.Change.(type) {
	case *messages.Event_CampaignStarted:
		c := change.CampaignStarted
		p.campaigns = append(p.campaigns, campaignRow{campaign, c.Fs, c.Kernel, c.KernelRelease, c.Mkfs, c.MountOptions, at, c.Profile})
	case *messages.Event_RacePredicted:
		p.addRace(campaign, change.RacePredicted, at)
	case *messages.Event_RaceConfirmed:
		p.addRace(campaign, change.RaceConfirmed, at)
	case *messages.Event_KernelCrashed:
		c := change.KernelCrashed
		p.crashes = append(p.crashes, crashRow{campaign, c.Id, c.Title, c.Console, c.Request.GetRunId(), at})
	case *messages.Event_CoverageGrew:
		grew := change.CoverageGrew
		p.addCoverage(coverageRow{Campaign: campaign, Kind: "branch", RunID: grew.RunId, FirstSeen: at}, grew.Coverage.GetBranches())
		p.addCoverage(coverageRow{Campaign: campaign, Kind: "alias", RunID: grew.RunId, FirstSeen: at}, grew.Coverage.GetAliases())
	}
}

func (p *Projection) addRace(campaign string, r *messages.Race, at time.Time) {
	p.races = append(p.races, raceRow{campaign, r.Id, r.Fs, r.Confirmed, r.Functions, r.Field, r.Finding, r.HiddenBy, r.RunId, at})
}

func (p *Projection) addCoverage(row coverageRow, elements []uint64) {
	for _, element := range elements {
		row.From, row.To = uint32(element>>32), uint32(element)
		p.coverage = append(p.coverage, row)
	}
}

// Project stores the rows. Doing so twice is harmless.
func (d *DB) Project(ctx context.Context, p *Projection) error {
	return errors.Join(
		insert(ctx, d, "campaign_log", p.campaigns),
		insert(ctx, d, "race_log", p.races),
		insert(ctx, d, "crash_log", p.crashes),
		insert(ctx, d, "coverage_log", p.coverage),
	)
}
