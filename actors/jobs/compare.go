package jobs

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/actors/runner"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// A check looks for new findings this often, so that a plain fault is told soon.
const compareInterval = 5 * time.Second

// fuzzAndCompare replays findings in the base while the campaigns run, and then those
// that are left. An interrupt ends it with what it has.
func (c *check) fuzzAndCompare(ctx context.Context, store *storage.Store) (*query.Findings, error) {
	undecided, decided := context.WithCancel(ctx)
	defer decided()
	k := &comparer{check: c, store: store, decided: decided}
	defer k.closeVM()

	group, working := errgroup.WithContext(undecided)
	fuzzed := make(chan struct{})
	group.Go(func() error {
		_, err := c.plan.Run(working, store)
		close(fuzzed)
		return err
	})
	group.Go(func() error {
		err := k.compareUntil(working, fuzzed)
		if working.Err() != nil {
			return nil
		}
		return err
	})
	if err := group.Wait(); err != nil && !errors.Is(err, context.Canceled) {
		return nil, err
	}
	return query.ReadFindings(context.WithoutCancel(ctx), store, c.suppressions, c.plan.Campaigns...)
}

type comparer struct {
	*check
	store   *storage.Store
	decided context.CancelFunc

	session  *runner.Session // of the base
	campaign string          // that it is for
}

// compareUntil leaves the status line to the campaigns for as long as those run.
func (k *comparer) compareUntil(ctx context.Context, fuzzed <-chan struct{}) error {
	for {
		select {
		case <-fuzzed:
			return k.comparePending(ctx, k.Progress.Update)
		case <-time.After(compareInterval):
			if err := k.comparePending(ctx, func(string) {}); err != nil {
				return err
			}
		}
	}
}

func (k *comparer) comparePending(ctx context.Context, progress func(string)) error {
	findings, err := query.ReadFindings(ctx, k.store, k.suppressions, k.plan.Campaigns...)
	if err != nil {
		return err
	}
	for _, entry := range k.comparison.Pending(findings.ShownVariants()) {
		if err := k.compare(ctx, entry, progress); err != nil {
			return err
		}
		blame := k.comparison.Blame(entry, findings.Of(entry.Group)).Blame
		if !blame.Fails() {
			continue
		}
		subject := entry.Title
		if entry.Field != "" {
			subject += " on " + entry.Field
		}
		k.Progress.Note(blame.Of(entry.Finding) + ": " + Printable(subject))
		if k.First {
			k.decided()
			return nil
		}
	}
	return nil
}

func (k *comparer) compare(ctx context.Context, entry finding.Entry, progress func(string)) (err error) {
	if k.campaign != entry.Campaign.Id {
		k.closeVM()
		k.campaign = entry.Campaign.Id
	}
	fs := k.plan.Targets[slices.Index(messages.CampaignIDs(k.plan.Campaigns), k.campaign)].FileSystem
	if k.session == nil {
		if k.session, err = runner.Start(ctx, k.base, fs); err != nil {
			return err
		}
	}
	if entry.Harmful() && entry.Minimised == nil {
		if entry.Minimised, err = k.measure(ctx, entry, fs, progress); err != nil {
			return err
		}
	}
	return k.session.Seek(ctx, "asking the base about "+entry.Id, progress, func(base verdict.Runner) {
		k.comparison.Compare(entry, base)
	})
}

// measure learns how rare some harm is in the patched kernel, which says how many runs the base has to survive.
func (k *comparer) measure(
	ctx context.Context, entry finding.Entry, fs vmhost.FileSystem, progress func(string),
) (measured *messages.Minimised, err error) {
	session, err := runner.Start(ctx, k.plan.Guest, fs)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	err = session.Seek(ctx, "repeating "+entry.Id, progress, func(patched verdict.Runner) {
		measured = verdict.Measure(patched, entry.Finding, k.plan.Sites)
	})
	return measured, err
}

func (k *comparer) closeVM() {
	if k.session != nil {
		k.session.Close()
		k.session = nil
	}
}
