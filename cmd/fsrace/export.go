package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

const ourFormat, syzFormat, lcovFormat = "prog", "syz", "lcov"

// An exporter writes programs, and gathers what is to be said of them.
type exporter struct {
	format   choiceFlag
	folder   string
	written  int
	warnings map[string]bool
}

func (a *app) exportCommand() *cobra.Command {
	var fs string
	e := exporter{format: choiceFlag{allowed: []string{ourFormat, syzFormat, lcovFormat}}, warnings: map[string]bool{}}
	command := &cobra.Command{
		Use:   "export [ID]",
		Short: "Write the work folder's seeds or its coverage, or the program of one race or crash",
		Example: "  fsrace export --fs ext4 > seeds.prog\n  fsrace export --format syz --out seeds/\n" +
			"  fsrace export ID --format syz > race.syz\n  fsrace export --format lcov > fsrace.info",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			switch {
			case e.format.choice == lcovFormat && (len(args) == 1 || e.folder != ""):
				return badInput{errors.New("coverage is of whole campaigns, and goes to stdout: leave out the ID and --out")}
			case e.format.choice == lcovFormat:
				return a.exportLcov(command.Context(), fs)
			case len(args) == 1 && e.format.choice == "":
				return badInput{errors.New("give the form of the program: --format prog or --format syz")}
			case len(args) == 1:
				err = a.exportOne(command.Context(), &e, args[0])
			case e.format.choice == syzFormat && e.folder == "":
				return badInput{errors.New("syzkaller has one program a file: name a folder with --out")}
			default:
				err = a.exportSeeds(command.Context(), &e, fs)
			}
			for _, warning := range slices.Sorted(maps.Keys(e.warnings)) {
				a.progress.note(warning)
			}
			return err
		},
	}
	command.Flags().StringVar(&fs, "fs", "", "only this file system's campaigns, and the imported seeds")
	command.Flags().Var(&e.format, "format", "fsrace's own text form, which seeds have by default, or syzkaller's; lcov for coverage")
	command.Flags().StringVar(&e.folder, "out", "", "write a file for each program into this `folder`, and nothing to stdout")
	return command
}

func (a *app) exportSeeds(ctx context.Context, e *exporter, fs string) error {
	return a.withStore(ctx, false, func(store *storage.Store) error {
		campaigns, err := campaignsOn(ctx, store, fs)
		if err != nil {
			return err
		}
		seeds, err := actors.Seeds(ctx, store, campaigns...)
		for i := 0; err == nil && i < len(seeds); i++ {
			err = e.write(seeds[i], nil)
		}
		a.progress.note("exported " + plural(e.written, "seed"))
		return err
	})
}

func (a *app) exportOne(ctx context.Context, e *exporter, prefix string) error {
	return a.withFindings(ctx, func(findings actors.Findings) error {
		id, races, err := findings.Resolve(prefix)
		if err != nil {
			return err
		}
		if len(races) > 0 {
			race := races[0]
			return e.write(race.Program, race.Schedule, heading("data race in "+strings.Join(race.Functions, " / "), race.Campaign)...)
		}
		crash := findings.Crash(id)
		return e.write(crash.Request.Program, crash.Request.Schedule, heading(crash.Title, crash.Campaign)...)
	})
}

// heading uses xfstests' names for what they have one for.
func heading(title string, c *messages.Campaign) []string {
	lines := []string{title, "Linux " + c.KernelRelease + ", FSTYP=" + c.Fs}
	if c.Mkfs != "" {
		lines = append(lines, "made by "+c.Mkfs)
	}
	if c.MountOptions != "" {
		lines = append(lines, `MOUNT_OPTIONS="-o `+c.MountOptions+`"`)
	}
	if c.Ageing != nil {
		lines = append(lines, "paths that start with aged are there before the program runs")
	}
	return lines
}

func (e *exporter) write(program *messages.Program, schedule *messages.Schedule, comments ...string) error {
	lines, err := corpus.Format(program)
	name := messages.ID(lines...) + "." + ourFormat
	if e.format.choice == syzFormat {
		var warnings []string
		lines, warnings, err = corpus.ExportSyz(program, schedule)
		name = strings.TrimSuffix(name, ourFormat) + syzFormat
		for _, warning := range warnings {
			e.warnings[warning] = true
		}
	}
	if err != nil {
		return err
	}
	var text strings.Builder
	if e.written++; e.written > 1 && e.folder == "" {
		text.WriteString(corpus.Separator + "\n")
	}
	for _, comment := range comments {
		text.WriteString("# " + strings.Join(strings.Fields(comment), " ") + "\n")
	}
	text.WriteString(strings.Join(lines, "\n") + "\n")
	if e.folder == "" {
		_, err = fmt.Print(text.String())
	} else if err = os.MkdirAll(e.folder, 0o755); err != nil {
		err = badInput{fmt.Errorf("%w: give --out a folder that you can write to", err)}
	} else {
		err = os.WriteFile(filepath.Join(e.folder, name), []byte(text.String()), 0o644)
	}
	return err
}
