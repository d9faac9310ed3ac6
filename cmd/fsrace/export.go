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

const ourFormat, syzFormat, lcovFormat, baselineFormat = "prog", "syz", "lcov", "baseline"

// An exporter writes programs, and gathers what is to be said of them.
type exporter struct {
	format   choiceFlag
	folder   string
	kernel   string
	asFound  bool
	written  int
	warnings map[string]bool
}

func (a *app) exportCommand() *cobra.Command {
	var fs, baseline string
	e := exporter{format: choiceFlag{allowed: []string{raceFormat, kcsanFormat, cFormat, ourFormat, syzFormat, lcovFormat, baselineFormat}}, warnings: map[string]bool{}}
	command := &cobra.Command{
		Use:   "export [ID]",
		Short: "Write a race for replay, as a report or as a reproducer; or seeds, coverage or a baseline",
		Example: "  fsrace export ID > bug.race\n  fsrace export ID --format kcsan > report.txt\n  fsrace export ID --format c > repro.c\n" +
			"  fsrace export --format race --out regressions/\n  fsrace export --fs ext4 > seeds.prog\n  fsrace export --format syz --out seeds/\n" +
			"  fsrace export ID --format syz > race.syz\n  fsrace export --format lcov > fsrace.info\n  fsrace export --format baseline > ext4.baseline",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			if len(args) == 1 && e.format.choice == "" {
				e.format.choice = raceFormat
			}
			switch ofRaces := slices.Contains([]string{raceFormat, kcsanFormat, cFormat}, e.format.choice); {
			case ofRaces && len(args) == 0 && e.folder == "":
				return badInput{errors.New("each race has a file of its own: give an ID, or name a folder for all with --out")}
			case ofRaces:
				err = a.exportRaces(command.Context(), &e, args, fs)
			case (e.format.choice == lcovFormat || e.format.choice == baselineFormat) && (len(args) == 1 || e.folder != ""):
				return badInput{errors.New("a baseline or coverage is of whole campaigns, and goes to stdout: leave out the ID and --out")}
			case e.format.choice == baselineFormat:
				return a.exportBaseline(command.Context(), baseline, fs)
			case e.format.choice == lcovFormat:
				return a.exportLcov(command.Context(), fs)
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
	command.Flags().Var(&e.format, "format", "for a race: a file for replay (the default), KCSAN's report or a C reproducer; for programs: our text form (the default for seeds) or syzkaller's; lcov for coverage; a baseline for nightly jobs")
	command.Flags().StringVar(&baseline, "baseline", "", "an older baseline `file`, whose races and verdicts the new one is to keep")
	command.Flags().BoolVar(&e.asFound, "as-found", false, "do not take the time to minimise a race that has not been")
	command.Flags().StringVar(&e.kernel, "kernel", "", "the kernel `tree` whose MAINTAINERS name a report's recipients (default: as for build)")
	command.Flags().StringVar(&e.folder, "out", "", "write a file for each race or program into this `folder`, and nothing to stdout")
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
	if e.written > 0 && e.folder == "" {
		text.WriteString(corpus.Separator + "\n")
	}
	for _, comment := range comments {
		text.WriteString("# " + strings.Join(strings.Fields(comment), " ") + "\n")
	}
	text.WriteString(strings.Join(lines, "\n") + "\n")
	return e.emit(name, text.String())
}

func (e *exporter) emit(name, text string) (err error) {
	if e.written++; e.folder == "" {
		_, err = fmt.Print(text)
	} else if err = os.MkdirAll(e.folder, 0o755); err != nil {
		err = badInput{fmt.Errorf("%w: give --out a folder that you can write to", err)}
	} else {
		err = os.WriteFile(filepath.Join(e.folder, name), []byte(text), 0o644)
	}
	return err
}
