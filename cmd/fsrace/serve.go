package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

const natsAddress, noAddress = "127.0.0.1:4222", "none"

func (a *app) serveCommand() *cobra.Command {
	var door storage.Door
	var resume string
	command := &cobra.Command{
		Use:   "serve --fs NAME",
		Short: "Coordinate a campaign that workers run",
		Long: "Coordinate a campaign that workers run. It is `fsrace fuzz` with no VMs of its own unless\n" +
			"--vms says so, and with an address at which `fsrace worker` joins.",
		Example: "  fsrace serve --fs ext4 --listen :4222 --tls-cert host.pem --tls-key host.key\n" +
			"  fsrace serve --campaign ID --nats URL --clickhouse URL",
		Args: cobra.NoArgs,
	}
	f := addCampaignFlags(command, "", 0)
	f.evolutionFlags.add(command)
	f.vms.n, f.share = 0, true
	vms := command.Flags().Lookup("vms")
	vms.Value, vms.DefValue = orNone{&f.vms}, "0"
	doorFlags(command, &door, natsAddress, "the `HOST:PORT` at which workers reach the work folder's NATS, or none")
	command.Flags().StringVar(&resume, "campaign", "", "resume the campaign of this `ID` with the kernel and the image on the bus, and build nothing")
	for _, recipe := range []string{"fs", "kernel", "profile", "mkfs-options", "mount-options", "image", "fresh", "instrument", "kconfig", "empty"} {
		command.MarkFlagsMutuallyExclusive("campaign", recipe)
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		if a.servers.nats.URL != "" && !command.Flags().Changed("listen") {
			door.Address = noAddress
		}
		return a.serve(command.Context(), f, door, resume)
	}
	return command
}

func (a *app) serve(ctx context.Context, f *campaignFlags, door storage.Door, resume string) error {
	suppressions, err := a.readSuppressions()
	var p *plan
	if err == nil && resume == "" {
		p, err = a.prepare(ctx, f, nil)
	}
	if err != nil {
		return err
	}
	return a.withStore(ctx, true, func(store *storage.Store) error {
		if resume != "" {
			if p, err = a.recallPlan(ctx, store, f, resume); err != nil {
				return err
			}
		}
		// Workers need the door until they have handed in their last runs.
		open, shut := context.WithCancel(context.WithoutCancel(ctx))
		defer shut()
		if door.Address != noAddress {
			if _, err := a.listenForWorkers(open, store, door); err != nil {
				return err
			}
		}
		return a.conduct(ctx, store, p, suppressions)
	})
}

func (a *app) listenForWorkers(
	ctx context.Context, store *storage.Store, door storage.Door,
) (storage.NATSAccess, error) {
	nats, err := store.ListenNATS(ctx, door)
	if err != nil {
		return nats, err
	}
	a.warnIfInTheClear(door)
	url := nats.Worker.URL
	if host, _ := os.Hostname(); host != "" {
		url = strings.NewReplacer("//[::]:", "//"+host+":", "//0.0.0.0:", "//"+host+":").Replace(url)
	}
	join := vmhost.Quote("fsrace", "worker", "--nats", url, "--nats-credentials", nats.Worker.Credentials)
	a.progress.note("workers join with: " + join)
	return nats, nil
}

// recallPlan takes up a campaign that any host may have begun.
func (a *app) recallPlan(ctx context.Context, store *storage.Store, f *campaignFlags, prefix string) (*plan, error) {
	identity, err := findCampaign(ctx, store, prefix)
	if err != nil {
		return nil, err
	}
	if identity.Program != nil {
		return nil, badInput{fmt.Errorf("campaign %s explores one program: resume it with `fsrace run`", identity.Id)}
	}
	loan, err := a.loan(ctx, store, identity)
	if err != nil {
		return nil, err
	}
	target, err := actors.Recall(loan.Catalog, identity)
	if err != nil {
		return nil, err
	}
	if err := target.Programs(f.calls...).Check(); err != nil {
		return nil, badInput{err}
	}
	p := &plan{campaignFlags: f, targets: []actors.Target{target}, campaigns: []*messages.Campaign{identity}}
	if p.borrowed, p.sites, err = a.host().Borrow(ctx, loan); err != nil {
		return nil, err
	}
	return p, p.aim()
}

func findCampaign(ctx context.Context, store *storage.Store, prefix string) (*messages.Campaign, error) {
	campaigns, err := store.Campaigns(ctx)
	if err != nil {
		return nil, err
	}
	campaigns = slices.DeleteFunc(campaigns, func(c *messages.Campaign) bool { return !strings.HasPrefix(c.Id, strings.ToLower(prefix)) })
	if len(campaigns) != 1 {
		return nil, badInput{fmt.Errorf("%d campaigns have an id that starts with %q: `fsrace sql 'SELECT * FROM campaigns'` lists them", len(campaigns), prefix)}
	}
	return campaigns[0], nil
}

var errNotShared = errors.New("its kernel is not on the bus")

func (a *app) loan(ctx context.Context, store *storage.Store, campaign *messages.Campaign) (loan vmhost.Loan, err error) {
	loan = vmhost.Loan{Campaign: campaign, Fetch: store.FetchPart, Warn: a.progress.note}
	if loan.Spec, err = store.SharedMachine(ctx, campaign.Id); err == nil && loan.Spec == nil {
		err = badInput{fmt.Errorf("campaign %s was never served, so %w: run `fsrace serve --fs %s` with its kernel", campaign.Id, errNotShared, campaign.Fs)}
	}
	if err == nil {
		loan.Catalog, err = a.catalog()
	}
	return loan, err
}
