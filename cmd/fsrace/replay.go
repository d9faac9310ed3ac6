package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/vmhost"
)

// replayJSON is a contract: add keys, and never change one.
type replayJSON struct {
	ID      string `json:"id"`
	Runs    int    `json:"runs"`
	Hits    int    `json:"hits"`
	Verdict string `json:"verdict"`
}

func (a *app) replayCommand() *cobra.Command {
	times := countFlag{10, 1_000_000}
	var asJSON bool
	command := &cobra.Command{
		Use:   "replay ID",
		Short: "Make a confirmed race collide again, on the kernel that it was found in",
		Long:  "Make a confirmed race collide again, on the kernel that it was found in.\n\nThe exit status is 1 if it collides, and 4 if it does not.",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			race, err := a.confirmedRace(command.Context(), args[0])
			if err != nil {
				return err
			}
			result := replayJSON{ID: race.Id, Runs: times.n, Verdict: "still races"}
			if result.Hits, err = a.replay(command.Context(), race, times.n); err != nil {
				return err
			}
			if a.verdict = exitRace; result.Hits == 0 {
				a.verdict, result.Verdict = exitInconclusive, "inconclusive"
			}
			if a.progress.clear(); asJSON {
				return printJSON(os.Stdout, []replayJSON{result})
			}
			_, err = fmt.Printf("%s: %s, with a collision in %d of %s\n", result.ID, result.Verdict, result.Hits, plural(result.Runs, "run"))
			return err
		},
	}
	command.Flags().Var(&times, "times", "how often to run it")
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) confirmedRace(ctx context.Context, prefix string) (race analysis.Race, err error) {
	err = a.withFindings(ctx, func(findings actors.Findings) error {
		id, races, err := findings.Resolve(prefix)
		if err != nil {
			return err
		}
		if len(races) == 0 || !races[0].Confirmed {
			return badInput{fmt.Errorf("%s has no collision to replay: `%s` prints its program, which `fsrace run` takes", id, a.commandLine("show", id))}
		}
		race = races[0]
		return nil
	})
	return race, err
}

func (a *app) replay(ctx context.Context, race analysis.Race, times int) (hits int, err error) {
	guest, err := a.host().Guest(race.Campaign)
	if err != nil {
		return 0, err
	}
	catalog, err := a.catalog()
	if err != nil {
		return 0, err
	}
	target, err := actors.Recall(catalog, race.Campaign)
	if err != nil {
		return 0, err
	}
	err = withVM(ctx, guest, target.FileSystem, func(vm *vmhost.VM) error {
		hits, err = actors.Replay(ctx, vm, race.Race, times)
		return err
	})
	return hits, err
}

// withVM emulates the guest, since only then do runs repeat.
func withVM(ctx context.Context, guest *vmhost.Guest, fs vmhost.FileSystem, use func(*vmhost.VM) error) error {
	machine, err := guest.Machine(ctx, fs, vmhost.TCG)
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
