package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// racesToReplay takes an argument for an id unless there is such a file.
func (a *app) racesToReplay(ctx context.Context, arg string) (rows []replayJSON, err error) {
	names := []string{arg}
	if info, missing := os.Stat(arg); missing != nil && strings.ContainsAny(arg, "./") {
		return nil, badInput{fmt.Errorf("%w: give an id, or a file that `fsrace export ID` wrote", missing)}
	} else if missing != nil {
		err = a.withRace(ctx, arg, func(store *storage.Store, race analysis.Race) error {
			file, err := a.raceFile(ctx, store, race)
			rows = []replayJSON{{race: file}}
			return err
		})
		return rows, err
	} else if info.IsDir() {
		if names, _ = fs.Glob(os.DirFS(arg), "*"+raceSuffix); len(names) == 0 {
			return nil, badInput{fmt.Errorf("%s holds no file named *%s: `fsrace export --format race --out FOLDER` writes them", arg, raceSuffix)}
		}
		for i := range names {
			names[i] = filepath.Join(arg, names[i])
		}
	}
	for _, name := range names {
		race, err := readRaceFile(name)
		if err != nil {
			return nil, badInput{err}
		}
		rows = append(rows, replayJSON{File: name, race: race})
	}
	return rows, nil
}

func readRaceFile(name string) (*messages.RaceFile, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	race, err := messages.ReadRaceFile(name, file)
	if err != nil {
		return nil, err
	}
	for _, program := range []*messages.Program{race.Campaign.Ageing, race.Race.Program, race.Minimised.GetRace().GetProgram()} {
		if _, err := corpus.Flatten(program); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return race, nil
}

// recall takes a file for a stranger's: mkfs runs on the host, and its arguments can name any device.
func (a *app) recall(ctx context.Context, f *replayFlags, row replayJSON) (actors.Target, error) {
	catalog, err := a.catalog()
	if err != nil {
		return actors.Target{}, err
	}
	c := row.race.Campaign
	target, err := actors.Recall(catalog, c)
	if err != nil {
		return target, err
	}
	if row.File != "" && c.Mkfs != "" && !f.trust && !slices.ContainsFunc(catalog.Profiles(c.Fs), func(profile string) bool {
		known, _ := catalog.Find(c.Fs, profile)
		return slices.Equal(known.Mkfs, target.Mkfs)
	}) {
		return target, badInput{fmt.Errorf("%s makes its image with %q, which is no profile's command: if that is safe to run here, give --trust-mkfs", row.File, c.Mkfs)}
	}
	if target.FileSystem, err = a.host().Unpack(ctx, target.FileSystem, row.race); err != nil {
		return target, err
	}
	if f.image != "" && c.Image != "" {
		given, err := a.host().WithImage(ctx, target.FileSystem, f.image)
		if err == nil && given.Image != c.Image {
			err = badInput{fmt.Errorf("%s is not the image of race %s, whose SHA-256 is %q", f.image, row.race.Race.Id, c.Image)}
		}
		return target, err
	}
	return target, nil
}
