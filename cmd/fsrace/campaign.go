package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// With no time limit, each of several profiles has the machine for this long.
const endlessTurn = 5 * time.Minute

// A plan is the campaigns that one command runs in turn: one for each profile.
type plan struct {
	*campaignFlags
	guest     *vmhost.Guest
	borrowed  *vmhost.Machine // in place of the guest, for a campaign that another host began
	sites     *messages.SiteTable
	focus     *analysis.Focus
	targets   []actors.Target
	campaigns []*messages.Campaign
	print     func(shown actors.Findings) error // if set, in place of the usual list
	watch     func(actors.Status)               // if set, called with each report
}

func (a *app) campaign(ctx context.Context, f *campaignFlags, program *messages.Program) error {
	suppressions, err := a.readSuppressions()
	if err != nil {
		return err
	}
	p, err := a.prepare(ctx, f, program)
	if err != nil {
		return err
	}
	return a.withStore(ctx, true, func(store *storage.Store) error { return a.conduct(ctx, store, p, suppressions) })
}

// conduct runs the campaigns, and prints what they have found.
func (a *app) conduct(ctx context.Context, store *storage.Store, p *plan, suppressions []analysis.Suppression) error {
	status, err := a.takeTurns(ctx, store, p)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	findings, err := actors.ReadFindings(ctx, store, suppressions, p.campaigns...)
	if err != nil {
		return err
	}
	reached, err := actors.ReadCoverage(ctx, store, p.campaigns...)
	if err != nil {
		return err
	}
	status.Branches, status.Aliases = reached.Len()
	if a.progress.clear(); p.print != nil {
		err = p.print(findings.Shown())
	} else {
		err = printFindings(os.Stdout, findings.Shown(), p.asJSON)
	}
	a.progress.note(a.summary(status, findings, p.blocks(reached)))
	return err
}

func (p *plan) machine(ctx context.Context, target *actors.Target) (*vmhost.Machine, error) {
	if p.borrowed != nil {
		return p.borrowed, nil
	}
	machine, err := p.guest.Machine(ctx, target.FileSystem)
	if err == nil && p.execution != nil {
		machine.RunLimit = p.execution.timeout
	}
	return machine, err
}

func (p *plan) aim() (err error) {
	if len(p.focusOn) == 0 {
		return nil
	}
	if p.focus, err = analysis.NewFocus(p.sites, p.focusOn...); err != nil {
		return badInput{err}
	}
	return nil
}

func (p *plan) blocks(reached *coverage.Set) coverage.Tally {
	return coverage.Sum(reached.Blocks(p.sites), p.targets[0].Folders...)
}

// prepare checks all that is quick to check, and only then builds and boots.
func (a *app) prepare(ctx context.Context, f *campaignFlags, program *messages.Program) (p *plan, err error) {
	p = &plan{campaignFlags: f}
	if p.targets, err = a.targets(ctx, &f.targetFlags, program); err != nil {
		return nil, err
	}
	first := p.targets[0]
	if err := first.Programs(f.calls...).Check(); err != nil {
		return nil, badInput{err}
	}
	options := a.withFileSystem(f.build, first.FileSystem)
	_, err = vmhost.FindSource(f.kernel)
	if err = errors.Join(err, options.Check()); err != nil {
		return nil, err
	}
	if err := errors.Join(vmhost.CheckRunTools(first.FileSystem), storage.Prepare(a.storageOptions(true))); err != nil {
		return nil, err
	}
	if p.guest, err = a.build(ctx, f.kernel, options); err != nil {
		return nil, err
	}
	if p.sites, err = p.guest.Sites(); err != nil {
		return nil, err
	}
	if err := p.aim(); err != nil {
		return nil, err
	}
	for i := range p.targets {
		if err := a.enrol(ctx, p, &p.targets[i], program); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// enrol makes a target's image now, so that no campaign's time goes into it, and
// so that a later profile's error does not wait for its turn.
func (a *app) enrol(ctx context.Context, p *plan, target *actors.Target, program *messages.Program) error {
	identity, err := target.Identify(p.guest, program)
	if p.campaigns = append(p.campaigns, identity); err != nil || len(p.targets) == 1 && !a.isOwn(&p.targetFlags) {
		return err
	}
	machine, err := p.machine(ctx, target)
	if err != nil || !a.isOwn(&p.targetFlags) {
		return err
	}
	complaint, err := machine.Rehearse(ctx)
	if complaint != "" {
		a.progress.note("fsck objects to the image before any program has run, so it will check none:\n" + complaint)
		target.Fsck = nil
	}
	return err
}

// takeTurns gives each campaign an equal share of the time. Its status adds up their runs.
func (a *app) takeTurns(ctx context.Context, store *storage.Store, p *plan) (total actors.Status, err error) {
	turn, turns := p.duration/time.Duration(len(p.targets)), len(p.targets)
	endless := p.duration == 0 && p.runs.n == 0 && turns > 1 && p.campaigns[0].Program == nil
	if endless {
		turn = endlessTurn
	}
	for i := 0; err == nil && (i == 0 || ctx.Err() == nil) && total.Found == nil && (endless || i < turns); i++ {
		var status actors.Status
		status, err = a.takeTurn(ctx, store, p, i%turns, turn)
		status.Elapsed, status.Runs, status.Incomplete = status.Elapsed+total.Elapsed, status.Runs+total.Runs, status.Incomplete+total.Incomplete
		if i > 0 && errors.Is(err, context.Canceled) {
			return total, nil
		}
		total = status
	}
	return total, err
}

func (a *app) takeTurn(ctx context.Context, store *storage.Store, p *plan, i int, turn time.Duration) (actors.Status, error) {
	target, identity := p.targets[i], p.campaigns[i]
	if err := a.host().Keep(identity); err != nil {
		return actors.Status{}, err
	}
	machine, err := p.machine(ctx, &target)
	if err != nil {
		return actors.Status{}, err
	}
	name := target.Name
	if target.Profile != vmhost.DefaultProfile && target.Profile != "" {
		name += " (" + target.Profile + ")"
	}
	a.progress.note(fmt.Sprintf("campaign %s: %s on Linux %s, %s, seed %d",
		identity.Id, name, identity.KernelRelease, plural(p.vms.n, "VM"), p.seed))
	options := actors.Options{
		Identity: identity, Store: store, Machine: machine, Sites: p.sites, Siblings: slices.Delete(slices.Clone(p.campaigns), i, i+1),
		Policy: p.policy(target), Focus: p.focus, Empty: p.empty && i == 0, Share: p.share,
		Seed: p.seed + uint64(i)<<32, // with one seed, each profile would begin with the same programs
		VMs:  p.vms.n, Repeats: p.repeats.n, Schedule: p.schedule, For: turn, MaxRuns: p.runs.n, MaxDisk: uint64(p.maxDisk),
		Warn: a.progress.note,
		Report: func(s actors.Status) {
			if a.progress.update(statusLine(name, s)); p.watch != nil {
				p.watch(s)
			}
		},
	}
	if e := p.execution; e != nil {
		options.MaxRecords, options.Window = e.maxRecords(), func(window *messages.RunJudged) { e.see(a.progress, window) }
		options.Report = func(s actors.Status) {
			a.progress.update(statusLine(fmt.Sprintf("%s: %d million events", name, e.events.Load()/1_000_000), s))
		}
	}
	return actors.Run(ctx, options)
}
