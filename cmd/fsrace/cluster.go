package main

import (
	"context"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/prose"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
)

const natsAddress = "127.0.0.1:4222"

func (a *app) serveCommand() *cobra.Command {
	var o jobs.Options
	var at access.Listen
	var resume string
	command := &cobra.Command{
		Use:   "serve --fs NAME",
		Short: "Coordinate a campaign that workers run",
		Long: "Coordinate a campaign that workers run. It is `fsrace fuzz` with no VMs of its own unless\n" +
			"--vms says so, and with an address at which `fsrace worker` joins.",
		Example: "  fsrace serve --fs ext4 --listen :4222 --tls-cert host.pem --tls-key host.key\n" +
			"  fsrace serve --campaign ID --nats URL --clickhouse URL",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if a.NATS.URL != "" && !command.Flags().Changed("listen") {
				at.Address = jobs.NoAddress
			}
			return a.printResult(a.Serve(command.Context(), o, at, resume))
		},
	}
	flags := command.Flags()
	a.campaignFlags(command, &o)
	evolutionFlags(flags, &o)
	o.VMs = 0
	vms := flags.Lookup("vms")
	vms.Value, vms.DefValue = &countFlag{&o.VMs, 0, maxVMs}, "0"
	listenFlags(flags, &at, natsAddress, "the `HOST:PORT` at which workers reach the work folder's NATS, or none")
	flags.StringVar(&resume, "campaign", "",
		"resume the campaign of this `ID` with the kernel and the image on the bus, and build nothing")
	for _, ofTheRecipe := range []string{
		"fs", "kernel", "profile", "mkfs-options", "mount-options", "image", "fresh", "instrument", "kconfig", "empty",
	} {
		command.MarkFlagsMutuallyExclusive("campaign", ofTheRecipe)
	}
	return command
}

func (a *app) workerCommand() *cobra.Command {
	o := jobs.WorkOptions{Report: func(w *messages.Worker) { a.progress.Update(workerLine(w)) }}
	command := &cobra.Command{
		Use:   "worker --nats URL",
		Short: "Lend this host's cores to the campaigns on a bus",
		Long: "Lend this host's cores to the campaigns on a bus, as they come and go, until Ctrl-C.\n\n" +
			"It needs QEMU and the coordinator's version of fsrace. Kernels and images come over the bus.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.Work(command.Context(), o)
		},
	}
	command.Flags().Var(count(&o.VMs, runtime.NumCPU(), maxVMs), "vms", vmsUsage)
	command.Flags().BoolVar(&o.StoreTraces, "store-traces", false,
		"write traces straight to --clickhouse, and not by way of the coordinator")
	return command
}

func workerLine(w *messages.Worker) string {
	if len(w.Lent) == 0 {
		return "idle: waiting for a campaign"
	}
	return fmt.Sprintf("working: %s on %s, %s so far",
		prose.Plural(w.Vms, "VM"), prose.Plural(len(w.Lent), "campaign"), prose.Plural(w.Runs, "run"))
}

func (a *app) listenCommand() *cobra.Command {
	var nats access.Listen
	var http, native string
	listen := func(ctx context.Context, store *storage.Store) error {
		rows, err := a.Listen(ctx, store, nats, http, native)
		if err != nil {
			return err
		}
		line := func(l jobs.Listener) string { return l.Service + "\t" + l.Address + "\t" + l.Credentials }
		if err := printTable(a, rows, tableOf("SERVICE\tADDRESS\tCREDENTIALS", rows, line)); err != nil {
			return err
		}
		a.KeepViewsFresh(ctx, store)
		return nil
	}
	command := &cobra.Command{
		Use:   "listen",
		Short: "Open the work folder's NATS and ClickHouse to other programs",
		Long: "Open the work folder's NATS and ClickHouse to other programs, until Ctrl-C: to workers,\n" +
			"to consumers of events, and to ClickHouse's own clients. Each line names a file of credentials.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.UntilStopped(command.Context(), jobs.Create, listen)
		},
	}
	flags := command.Flags()
	listenFlags(flags, &nats, natsAddress, "the `HOST:PORT` for NATS, or none")
	flags.StringVar(&http, "http", "127.0.0.1:8123", "the `HOST:PORT` for ClickHouse's HTTP protocol, on loopback")
	flags.StringVar(&native, "native", "127.0.0.1:9000", "the `HOST:PORT` for its native protocol, on loopback")
	a.jsonFlag(command)
	return command
}
