package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

const (
	raceFormat, kcsanFormat, cFormat = "race", "kcsan", "c"
	raceSuffix                       = "." + raceFormat
)

// withRace finds a race that has collided, or a finding's most telling.
func (a *app) withRace(ctx context.Context, prefix string, use func(*storage.Store, analysis.Race) error) error {
	return a.withStoredFindings(ctx, func(store *storage.Store, findings actors.Findings) error {
		race, err := a.collided(findings, prefix)
		if err != nil {
			return err
		}
		return use(store, race)
	})
}

func (a *app) collided(findings actors.Findings, prefix string) (analysis.Race, error) {
	id, races, err := findings.Resolve(prefix)
	if err != nil {
		return analysis.Race{}, err
	}
	if len(races) == 0 || !races[0].Confirmed {
		return analysis.Race{}, badInput{fmt.Errorf("%s has no collision to replay: `%s` writes its program, which `fsrace run` takes",
			id, a.commandLine("export", id)+" --format prog")}
	}
	return races[0], nil
}

// raceFile needs the race's own kernel, to tell the lines that a later one adds from those that were there.
func (a *app) raceFile(ctx context.Context, store *storage.Store, race analysis.Race) (*messages.RaceFile, error) {
	sites, err := a.sitesOf(ctx, store, race.Campaign)
	if err != nil {
		return nil, err
	}
	return &messages.RaceFile{Campaign: race.Campaign, Race: race.Race, Minimised: race.Minimised, Quarry: analysis.QuarryOf(race.Race, sites)}, nil
}

// exportRaces writes one race, or with no id the most telling of each finding.
func (a *app) exportRaces(ctx context.Context, e *exporter, ids []string, fs string) error {
	return a.withStoredFindings(ctx, func(store *storage.Store, findings actors.Findings) error {
		if len(ids) == 0 {
			for _, finding := range analysis.Group(findings.Shown().Races) {
				if fs == "" || strings.EqualFold(fs, finding[0].Fs) {
					ids = append(ids, finding[0].Id)
				}
			}
			defer func() { a.progress.note("exported " + plural(e.written, "race")) }()
		}
		for _, id := range ids {
			race, err := a.collided(findings, id)
			if err == nil && race.Minimised == nil && !e.asFound {
				race.Minimised, err = a.minimise(ctx, store, race)
			}
			if errors.Is(err, vmhost.ErrGuestGone) {
				e.warnings["exported as found, which replays as well, since "+err.Error()], err = true, nil
			}
			if err != nil {
				return err
			}
			var text strings.Builder
			if err := a.writeRace(ctx, &text, e, store, findings, race); err != nil {
				return err
			}
			a.progress.clear()
			if err := e.emit(race.Id+"."+e.format.choice, text.String()); err != nil {
				return err
			}
		}
		return nil
	})
}

func (a *app) minimise(ctx context.Context, store *storage.Store, race analysis.Race) (minimised *messages.Minimised, err error) {
	guest, err := a.host().Guest(race.Campaign)
	if err != nil {
		return nil, err
	}
	catalog, err := a.catalog()
	if err != nil {
		return nil, err
	}
	target, err := actors.Recall(catalog, race.Campaign)
	if err != nil {
		return nil, err
	}
	err = a.withHunter(ctx, guest, target, func(hunter actors.Hunter) error {
		minimised, err = hunter.Minimise(ctx, race.Race)
		return err
	})
	if err != nil {
		return nil, err
	}
	return minimised, actors.RecordMinimised(ctx, store, race.Campaign.Id, minimised)
}

func (a *app) writeRace(ctx context.Context, w io.Writer, e *exporter, store *storage.Store, findings actors.Findings, race analysis.Race) error {
	switch e.format.choice {
	case cFormat:
		if race.Campaign.Workload != "" {
			return badInput{fmt.Errorf("%s was found under `%s`, which is its reproducer: leave out --format for a file that holds that", race.Id, vmhost.Quote(race.Campaign.Command...))}
		}
		program := cmp.Or(race.Minimised.GetRace(), race.Race).Program
		return corpus.WriteC(w, heading("data race in "+strings.Join(race.Functions, " / "), race.Campaign), race.Campaign.Ageing, program)
	case kcsanFormat:
		report, err := findings.ReportOf(ctx, race, "fsrace replay "+race.Id+raceSuffix)
		if err != nil {
			return err
		}
		recipients, err := a.host().Recipients(ctx, e.kernel, slices.Compact([]string{race.First.GuiltyFile(), race.Second.GuiltyFile()})...)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			e.warnings["the report names no recipients: "+err.Error()] = true
		}
		return report.WriteKCSAN(w, recipients)
	default:
		file, err := a.raceFile(ctx, store, race)
		if err == nil {
			err = a.host().Pack(file)
		}
		if err != nil {
			return err
		}
		return file.Write(w)
	}
}
