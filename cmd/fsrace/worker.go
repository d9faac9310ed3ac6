package main

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
)

func (a *app) workerCommand() *cobra.Command {
	vms := countFlag{runtime.NumCPU(), maxVMs}
	command := &cobra.Command{
		Use:   "worker --nats URL",
		Short: "Lend this host's cores to the campaigns on a bus",
		Long: "Lend this host's cores to the campaigns on a bus, as they come and go, until Ctrl-C.\n\n" +
			"It needs QEMU and the coordinator's version of fsrace. Kernels and images come over the bus.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if a.servers.nats.URL == "" {
				return badInput{errors.New("no bus named: give --nats the URL that `fsrace serve` prints")}
			}
			catalog, err := a.catalog()
			if err != nil {
				return err
			}
			if err := vmhost.CheckWorkerTools(); err != nil {
				return err
			}
			bus, err := actors.AwaitBus(command.Context(), a.servers.nats, a.progress.note)
			if command.Context().Err() != nil {
				return nil
			} else if err != nil {
				return err
			}
			defer bus.Close()
			return actors.Work(command.Context(), actors.WorkerOptions{
				Bus: bus, Host: a.host(), Catalog: catalog, VMs: vms.n,
				Report: func(w *messages.Worker) { a.progress.update(workerLine(w)) }, Warn: a.progress.note,
			})
		},
	}
	command.Flags().Var(&vms, "vms", "how many VMs to run, at about 400 MB each")
	return command
}

func workerLine(w *messages.Worker) string {
	if len(w.Lent) == 0 {
		return "idle: waiting for a campaign"
	}
	return fmt.Sprintf("working: %s on %s, %s so far", plural(int(w.Vms), "VM"), plural(len(w.Lent), "campaign"), plural(int(w.Runs), "run"))
}
