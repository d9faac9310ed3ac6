// Package checker indexes each trace, takes its coverage, and asks the oracles about it.
package checker

import (
	"context"
	"errors"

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

// Config is what a checker needs of its campaign.
type Config struct {
	Campaign *messages.Campaign
	Sites    *messages.SiteTable
	Seed     uint64
	Own      Journals
	Siblings []Journals // of other profiles of the kernel
}

// A Checker is an Analyser that follows its campaign's journals.
type Checker struct {
	core     Analyser
	journals []*bus.Journal
}

// NewChecker returns one that has read the journals.
func (config Config) NewChecker(ctx context.Context) (_ *Checker, err error) {
	k := &Checker{core: Analyser{
		Kernel: index.NewKernel(config.Campaign.Fs, config.Sites), Seed: config.Seed,
		Sweeps: config.Campaign.Program == nil,
	}}
	for _, sibling := range config.Siblings {
		if _, err := sibling.restore(ctx, &k.core.Siblings); err != nil {
			return nil, err
		}
	}
	k.journals, err = config.Own.restore(ctx, &k.core.Own)
	return k, err
}

func (j Journals) restore(ctx context.Context, into *Knowledge) ([]*bus.Journal, error) {
	merger, mergerErr := j.Merger.Restore(ctx, into.Coverage.Apply)
	ledger, ledgerErr := j.Ledger.Restore(ctx, into.Findings.Apply)
	return []*bus.Journal{merger, ledger}, errors.Join(mergerErr, ledgerErr)
}

// Check is Analyse, with all that the campaign knows by now. Its answer is ready for the bus.
func (k *Checker) Check(
	ctx context.Context, finished *messages.RunFinished, t trace.Trace,
) (*messages.RunAnalysed, *index.Run, error) {
	for _, journal := range k.journals {
		if err := journal.CatchUp(ctx); err != nil {
			return nil, nil, err
		}
	}
	analysed, run := k.core.Analyse(finished, t)
	return analysed, run, analysed.Leads.Pack()
}
