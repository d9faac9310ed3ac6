// Package checker is the actor that indexes each trace, takes its coverage, and asks the oracles about it.
package checker

import (
	"context"
	"errors"

	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/actors/tracecache"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage/bus"
)

// Journals are the two of a campaign that say what it knows. A process reads their beginnings once for all its actors.
type Journals struct{ Merger, Ledger *bus.Prefix }

// JournalsOf reads nothing yet.
func JournalsOf(b *bus.Bus, campaigns ...string) (journals []Journals) {
	for _, id := range campaigns {
		journals = append(journals, Journals{
			Merger: b.Prefix(id, messages.MergerJournal), Ledger: b.Prefix(id, messages.LedgerJournal),
		})
	}
	return journals
}

// Config is what a checker is told as it starts.
type Config struct {
	Campaign *messages.Campaign
	Sites    *messages.SiteTable
	Seed     uint64
	Bus      *bus.Bus
	Queue    *bus.Queue
	Traces   tracecache.Client
	Own      Journals
	Siblings []Journals // of other profiles of the kernel
}

// Needed is how many checkers keep up with some VMs. Checking a run takes less than half as long as running it.
func Needed(vms int) int { return (vms + 1) / 2 }

// New returns a checker that knows nothing yet.
func (config Config) New() mailbox.Actor {
	core := Analyser{Kernel: index.NewKernel(config.Campaign.Fs, config.Sites), Seed: config.Seed}
	core.Sweeps = config.Campaign.Program == nil
	return &checker{Config: config, core: core}
}

type checker struct {
	Config
	core     Analyser
	journals []*bus.Journal
}

func (k *checker) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case mailbox.Started:
		return k.start(c)
	case mailbox.Batch[*messages.RunFinished]:
		return k.check(c, message.Messages[0])
	}
	return nil
}

func (k *checker) start(c *mailbox.Context) (err error) {
	for _, sibling := range k.Siblings {
		if _, err := sibling.restore(c, &k.core.Siblings); err != nil {
			return err
		}
	}
	k.journals, err = k.Own.restore(c, &k.core.Own)
	if err != nil {
		return err
	}
	mailbox.Consume[*messages.RunFinished](c, mailbox.OneByOne(k.Queue))
	return nil
}

func (j Journals) restore(ctx context.Context, into *Knowledge) ([]*bus.Journal, error) {
	merger, mergerErr := j.Merger.Restore(ctx, into.Coverage.Apply)
	ledger, ledgerErr := j.Ledger.Restore(ctx, into.Findings.Apply)
	return []*bus.Journal{merger, ledger}, errors.Join(mergerErr, ledgerErr)
}

func (k *checker) check(c *mailbox.Context, run *messages.RunFinished) error {
	// A trace that is gone has most likely gone all the way to the archive, and then
	// this is a second attempt, which is ignored. If not, the run is kept as corrupt.
	t, err := k.Traces.Get(c, run)
	if err != nil && !errors.Is(err, trace.ErrCorrupt) && !errors.Is(err, bus.ErrTraceGone) {
		return err
	}
	for _, journal := range k.journals {
		if err := journal.CatchUp(c); err != nil {
			return err
		}
	}
	analysed := k.core.Analyse(run, t)
	return c.Retry(func() error {
		_, err := k.Bus.Publish(c, k.Campaign.Id, messages.Analysed, run.Request.RunId, analysed)
		return err
	})
}
