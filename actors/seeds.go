package actors

import (
	"context"
	"errors"
	"slices"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

func seedEvent(seed *messages.SeedAdded) *messages.Event {
	return &messages.Event{Change: &messages.Event_SeedAdded{SeedAdded: seed}}
}

func readSeeds(ctx context.Context, store *storage.Store, campaign string, topic messages.Topic) (seeds []*messages.SeedAdded, _ *storage.Journal, _ error) {
	journal := store.Journal(campaign, topic, func(event *messages.Event) {
		if seed := event.GetSeedAdded(); seed != nil {
			seeds = append(seeds, seed)
		}
	})
	err := journal.Restore(ctx)
	return seeds, journal, err
}

// begin opens the journal of a new campaign.
func (c *campaign) begin(ctx context.Context) error {
	known, err := c.Store.Campaigns(ctx)
	if err != nil || slices.ContainsFunc(known, func(other *messages.Campaign) bool { return other.Id == c.ID() }) {
		return err
	}
	seeds, err := c.firstSeeds(ctx, known)
	if err != nil {
		return err
	}
	events := []*messages.Event{{Change: &messages.Event_CampaignStarted{CampaignStarted: c.Identity}}}
	for _, seed := range seeds {
		events = append(events, seedEvent(seed))
	}
	return c.journal(messages.SchedulerJournal, func(*messages.Event) {}).Append(ctx, events...)
}

// firstSeeds are those of the last campaign on the file system, which is most often
// the same kernel before an edit. Failing that, they are the shipped ones.
func (c *campaign) firstSeeds(ctx context.Context, known []*messages.Campaign) (seeds []*messages.SeedAdded, err error) {
	if c.Identity.Program != nil || c.Empty {
		return nil, nil
	}
	for _, other := range slices.Backward(known) {
		if other.Fs != c.Identity.Fs {
			continue
		}
		if seeds, _, err = readSeeds(ctx, c.Store, other.Id, messages.SchedulerJournal); err != nil || len(seeds) > 0 {
			for _, seed := range seeds {
				if seed.RunId = 0; other.Kernel != c.Identity.Kernel {
					seed.Touches = nil // their sites are another build's
				}
			}
			return seeds, err
		}
	}
	for _, program := range corpus.Start() {
		seeds = append(seeds, &messages.SeedAdded{Program: program})
	}
	return seeds, nil
}

// A programSet tells new programs from those that it has been offered.
type programSet map[string]bool

func (s programSet) add(program *messages.Program) (isNew bool) {
	text, err := corpus.Format(program)
	id := messages.ID(text...)
	isNew, s[id] = err == nil && !s[id], true
	return isNew
}

// Seeds returns each seed of some campaigns once, the oldest first, and then the imported ones.
func Seeds(ctx context.Context, store *storage.Store, campaigns ...*messages.Campaign) (programs []*messages.Program, err error) {
	seen := programSet{}
	collect := func(campaign string, topic messages.Topic) {
		seeds, _, readErr := readSeeds(ctx, store, campaign, topic)
		err = errors.Join(err, readErr)
		for _, seed := range seeds {
			if seen.add(seed.Program) {
				programs = append(programs, seed.Program)
			}
		}
	}
	for _, campaign := range campaigns {
		collect(campaign.Id, messages.SchedulerJournal)
	}
	collect(messages.EveryCampaign, messages.LibraryJournal)
	return programs, err
}

// Import makes programs seeds of every campaign in a work folder, running or yet to
// start. It returns how many it had not imported before.
func Import(ctx context.Context, store *storage.Store, programs []*messages.Program) (added int, err error) {
	// This journal has many writers, and one who is overtaken reads on.
	for {
		seeds, journal, err := readSeeds(ctx, store, messages.EveryCampaign, messages.LibraryJournal)
		seen := programSet{}
		for _, seed := range seeds {
			seen.add(seed.Program)
		}
		for _, program := range programs {
			if err == nil && seen.add(program) {
				if err = journal.Append(ctx, seedEvent(&messages.SeedAdded{Program: program})); err == nil {
					added++
				}
			}
		}
		if !errors.Is(err, storage.ErrOvertaken) {
			return added, err
		}
	}
}
