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

// A corpusLog is what a scheduler's journal says of how its campaign began.
type corpusLog struct {
	started bool
	ran     bool // it has reserved runs, and so had all its first seeds
	seeds   []*messages.SeedAdded
}

func (l *corpusLog) apply(event *messages.Event) {
	switch change := event.Change.(type) {
	case *messages.Event_CampaignStarted:
		l.started = true
	case *messages.Event_RunsReserved:
		l.ran = true
	case *messages.Event_SeedAdded:
		l.seeds = append(l.seeds, change.SeedAdded)
	}
}

func readSeeds(
	ctx context.Context, store *storage.Store, campaign string, topic messages.Topic,
) (*corpusLog, *storage.Journal, error) {
	log := &corpusLog{}
	journal := store.Journal(campaign, topic, log.apply)
	return log, journal, journal.Restore(ctx)
}

// begin opens the journal of a new campaign, or adds the seeds that an interrupted start did not come to.
func (c *campaign) begin(ctx context.Context) error {
	log, journal, err := readSeeds(ctx, c.Store, c.ID(), messages.SchedulerJournal)
	if err != nil {
		return err
	}
	var events []*messages.Event
	if !log.started {
		events = append(events, &messages.Event{Change: &messages.Event_CampaignStarted{CampaignStarted: c.Identity}})
	}
	if log.started && log.ran {
		return nil
	}
	seeds, err := c.firstSeeds(ctx)
	if err != nil {
		return err
	}
	stored := programsOf(log.seeds)
	for _, seed := range seeds {
		if stored.add(seed.Program) {
			events = append(events, seedEvent(seed))
		}
	}
	return journal.Append(ctx, events...)
}

// firstSeeds are those of the last campaign that ran on the file system, which is most
// often the same kernel before an edit. Failing that, they are the shipped ones.
func (c *campaign) firstSeeds(ctx context.Context) (seeds []*messages.SeedAdded, err error) {
	if c.Identity.Program != nil || c.Empty {
		return nil, nil
	}
	known, err := c.Store.Campaigns(ctx)
	if err != nil {
		return nil, err
	}
	for _, other := range slices.Backward(known) {
		if other.Fs != c.Identity.Fs {
			continue
		}
		log, _, err := readSeeds(ctx, c.Store, other.Id, messages.SchedulerJournal)
		if err != nil {
			return nil, err
		}
		if !log.ran || len(log.seeds) == 0 {
			continue
		}
		for _, seed := range log.seeds {
			seed.RunId = 0
			if other.Kernel != c.Identity.Kernel {
				seed.Touches = nil // their sites are another build's
			}
		}
		return log.seeds, nil
	}
	for _, program := range corpus.Start() {
		seeds = append(seeds, &messages.SeedAdded{Program: program})
	}
	return seeds, nil
}

// A programSet tells new programs from those that it has been offered.
type programSet map[string]bool

func programsOf(seeds []*messages.SeedAdded) programSet {
	s := programSet{}
	for _, seed := range seeds {
		s.add(seed.Program)
	}
	return s
}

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
		log, _, readErr := readSeeds(ctx, store, campaign, topic)
		err = errors.Join(err, readErr)
		for _, seed := range log.seeds {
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
		log, journal, err := readSeeds(ctx, store, messages.EveryCampaign, messages.LibraryJournal)
		seen := programsOf(log.seeds)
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
