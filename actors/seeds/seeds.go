// Package seeds reads and adds the seeds in a campaign's journal, and in the library that all campaigns share.
package seeds

import (
	"context"
	"errors"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
)

// A Log is what a journal says of its seeds.
type Log struct {
	Journal *bus.Journal
	Seeds   []*messages.SeedAdded
	Started bool // it has the campaign's first event
	Ran     bool // it has reserved runs, and so had all its first seeds
}

// Read returns a campaign's log, or the library's for messages.EveryCampaign.
func Read(ctx context.Context, b *bus.Bus, campaign string) (*Log, error) {
	topic := messages.SchedulerJournal
	if campaign == messages.EveryCampaign {
		topic = messages.LibraryJournal
	}
	l := &Log{}
	l.Journal = b.Journal(campaign, topic, l.apply)
	return l, l.Journal.Restore(ctx)
}

func (l *Log) apply(event *messages.Event) {
	switch change := event.Change.(type) {
	case *messages.Event_CampaignStarted:
		l.Started = true
	case *messages.Event_RunsReserved:
		l.Ran = true
	case *messages.Event_SeedAdded:
		l.Seeds = append(l.Seeds, change.SeedAdded)
	}
}

// Add appends those of some seeds that the log lacks, and counts them.
func (l *Log) Add(ctx context.Context, seeds []*messages.SeedAdded) (added int, err error) {
	known := programSet{}
	for _, seed := range l.Seeds {
		known.add(seed.Program)
	}
	var events []*messages.Event
	for _, seed := range seeds {
		isNew := known.add(seed.Program)
		if isNew {
			events = append(events, &messages.Event{Change: &messages.Event_SeedAdded{SeedAdded: seed}})
		}
	}
	before := len(l.Seeds)
	err = l.Journal.Append(ctx, events...)
	return len(l.Seeds) - before, err
}

// Of makes seeds of programs that no run has earned.
func Of(programs []*messages.Program) (seeds []*messages.SeedAdded) {
	for _, program := range programs {
		seeds = append(seeds, &messages.SeedAdded{Program: program})
	}
	return seeds
}

// Import makes programs seeds of every campaign, running or yet to start. It counts those that were not before.
func Import(ctx context.Context, b *bus.Bus, programs []*messages.Program) (total int, err error) {
	// The library has many writers, and one who is overtaken reads on.
	for {
		library, err := Read(ctx, b, messages.EveryCampaign)
		if err != nil {
			return total, err
		}
		added, err := library.Add(ctx, Of(programs))
		total += added
		if !errors.Is(err, bus.ErrOvertaken) {
			return total, err
		}
	}
}

// Programs returns each seed of some campaigns once, the oldest first, and then the imported ones.
func Programs(
	ctx context.Context, b *bus.Bus, campaigns ...*messages.Campaign,
) (programs []*messages.Program, err error) {
	seen := programSet{}
	for _, id := range append(messages.CampaignIDs(campaigns), messages.EveryCampaign) {
		log, err := Read(ctx, b, id)
		if err != nil {
			return nil, err
		}
		for _, seed := range log.Seeds {
			isNew := seen.add(seed.Program)
			if isNew {
				programs = append(programs, seed.Program)
			}
		}
	}
	return programs, nil
}

// A programSet tells new programs from those that it has been offered.
type programSet map[string]bool

func (s programSet) add(program *messages.Program) (isNew bool) {
	text, err := corpus.Format(program)
	id := messages.ID(text...)
	isNew = err == nil && !s[id]
	s[id] = true
	return isNew
}
