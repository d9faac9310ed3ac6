package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
)

// replayJSON is a contract: add keys, and never change one.
type replayJSON struct {
	ID       string   `json:"id"`
	Runs     int      `json:"runs"`
	Hits     int      `json:"hits"`
	Verdict  string   `json:"verdict"`
	FixedBy  []string `json:"fixed_by"`
	Reason   string   `json:"reason"`
	Searched int      `json:"searched"`
	Kernel   string   `json:"kernel"`
	File     string   `json:"file"`

	race *messages.RaceFile
	took time.Duration
}

type replayFlags struct {
	kernel, junit, image string
	build                vmhost.BuildOptions
	times, scouts        countFlag
	trust, gdb, asJSON   bool
}

func (a *app) replayCommand() *cobra.Command {
	f := replayFlags{times: countFlag{10, 1_000_000}, scouts: countFlag{12, 1_000_000}}
	command := &cobra.Command{
		Use:   "replay ID|FILE|FOLDER...",
		Short: "Make a confirmed race collide again, or check that a kernel fixes it",
		Long: "Make a confirmed race collide again, or check that a kernel fixes it. A FILE is what\n" +
			"`fsrace export ID` writes, and a FOLDER holds such files.\n\n" +
			"The kernel is that of --kernel, else the tree that you are in, else the build that found the\n" +
			"race if it is cached, else Debian's.\n\n" +
			"The exit status is 1 if a race collides, 0 if all are fixed, and else 4.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return a.replayAll(command.Context(), &f, args) },
	}
	flags := command.Flags()
	flags.StringVar(&f.kernel, "kernel", "", "a kernel `tree` or tarball to check")
	buildFlags(command, &f.build)
	flags.Var(&f.times, "times", "how often to run a schedule that collides")
	flags.Var(&f.scouts, "seeds", "how many random schedules to search under, if the race's own does not collide")
	flags.StringVar(&f.junit, "junit", "", "also write the verdicts to this `file`, as JUnit XML")
	flags.StringVar(&f.image, "image", "", "the image `file` of a race that was found with --image, if its race file lacks that")
	flags.BoolVar(&f.trust, "trust-mkfs", false, "run a file's mkfs command though it is no profile's")
	flags.BoolVar(&f.gdb, "gdb", false, "stop the guest at the collision, and print the command that attaches gdb to it")
	jsonFlag(command, &f.asJSON)
	return command
}

func (a *app) replayAll(ctx context.Context, f *replayFlags, args []string) error {
	var rows []replayJSON
	for _, arg := range args {
		more, err := a.racesToReplay(ctx, arg)
		if err != nil {
			return err
		}
		rows = append(rows, more...)
	}
	targets := make([]actors.Target, len(rows))
	for i := range rows {
		var err error
		if targets[i], err = a.recall(ctx, f, rows[i]); err != nil {
			return err
		}
	}
	if f.gdb && len(rows) > 1 {
		return badInput{fmt.Errorf("--gdb stops at one race, and these are %d: give one id or file", len(rows))}
	}
	if err := checkJUnit(f.junit); err != nil {
		return err
	}
	var tests []junitCase
	for first, last := 0, 1; first < len(rows); first, last = last, last+1 {
		// Races of one campaign share a VM.
		for last < len(rows) && proto.Equal(rows[last].race.Campaign, rows[first].race.Campaign) {
			last++
		}
		if err := a.replay(ctx, f, targets[first], rows[first:last]); err != nil {
			return err
		}
	}
	for _, row := range rows {
		tests = append(tests, row.junit())
	}
	return writeJUnit(f.junit, tests)
}

func (a *app) guestFor(ctx context.Context, f *replayFlags, target actors.Target, campaign *messages.Campaign) (*vmhost.Guest, error) {
	host := a.host()
	host.Debug = f.gdb
	source, unusable := vmhost.FindSource(f.kernel)
	inTree := unusable == nil && !source.Tarball
	if !inTree && f.kernel+a.module+f.build.Compiler == "" && len(f.build.Kconfig)+len(f.build.Instrument) == 0 {
		if guest, err := host.Guest(campaign); err == nil {
			return guest, nil
		}
	}
	if unusable != nil {
		return nil, unusable
	}
	return a.buildOn(ctx, host, f.kernel, a.withFileSystem(f.build, target.FileSystem))
}

// replay takes races of one campaign.
func (a *app) replay(ctx context.Context, f *replayFlags, target actors.Target, rows []replayJSON) error {
	campaign := rows[0].race.Campaign
	guest, err := a.guestFor(ctx, f, target, campaign)
	if err != nil {
		return err
	}
	return a.withHunter(ctx, guest, target, func(hunter actors.Hunter) error {
		for i := range rows {
			row, began := &rows[i], time.Now()
			r, err := hunter.Replay(ctx, row.race, guest.ID == campaign.Kernel, f.times.n, f.scouts.n)
			if err != nil {
				return err
			}
			row.ID, row.Kernel, row.took = row.race.Race.Id, guest.Release, time.Since(began)
			row.Runs, row.Hits, row.Searched = r.Runs, r.Hits, r.Searched
			row.Verdict, row.Reason, row.FixedBy = string(r.Verdict), strings.Map(printable, r.Reason), append([]string{}, r.FixedBy...)
			if err = a.printReplay(f, *row); err == nil && f.gdb && r.Collision != nil {
				err = a.debug(ctx, hunter, guest, r.Collision)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// weigh adds one race to the exit status: one that collides decides it, and then one that is not shown to be gone.
func (a *app) weigh(collides, gone bool) {
	if collides {
		a.verdict = exitRace
	} else if !gone {
		a.verdict = cmp.Or(a.verdict, exitInconclusive)
	}
}

func (a *app) printReplay(f *replayFlags, row replayJSON) (err error) {
	a.weigh(row.Verdict == string(actors.StillRaces), row.Verdict == string(actors.Fixed))
	if a.progress.clear(); f.asJSON {
		return printJSON(os.Stdout, []replayJSON{row})
	}
	_, err = fmt.Println(row.ID + ": " + row.sentence())
	return err
}

func (r replayJSON) sentence() string {
	if r.Hits == 0 {
		return fmt.Sprintf("%s, in %s: %s", r.Verdict, plural(r.Runs, "run"), r.Reason)
	}
	return fmt.Sprintf("%s, with a collision in %d of %s", r.Verdict, r.Hits, plural(r.Runs, "run"))
}

func (a *app) withHunter(ctx context.Context, guest *vmhost.Guest, target actors.Target, use func(actors.Hunter) error) error {
	sites, err := guest.Sites()
	if err != nil {
		return err
	}
	return withVM(ctx, guest, target.FileSystem, func(vm *vmhost.VM) error {
		err := use(actors.Hunter{VM: vm, Checker: analysis.NewChecker(target.Name, sites), Progress: a.progress.update})
		if errors.Is(err, vmhost.ErrBadRun) {
			return badInput{err}
		}
		return err
	})
}

func withVM(ctx context.Context, guest *vmhost.Guest, fs vmhost.FileSystem, use func(*vmhost.VM) error) error {
	machine, err := guest.Machine(ctx, fs)
	if err != nil {
		return err
	}
	vm, err := machine.Start(ctx)
	if err != nil {
		return err
	}
	defer vm.Close()
	return use(vm)
}
