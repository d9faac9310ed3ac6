package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// A recorder journals what executors and checkers have set aside, which those on workers cannot.
type recorder struct{ *campaign }

func (c *campaign) newRecorder(context.Context) (behaviour, error) { return recorder{c}, nil }

func (r recorder) step(ctx context.Context) error {
	deliveries, err := r.queues.recorder.Take(1, pollWait)
	return cmp.Or(r.deliver(ctx, deliveries, func(group storage.Deliveries) error {
		var aside messages.SetAside
		if err := group[0].Decode(&aside); err != nil {
			return err
		}
		return group[0].JournalAside(ctx, &aside)
	}), err)
}

// Retried is what came of asking for one message again.
type Retried struct {
	*messages.SetAside
	Refusal error // nil if the message is back in its queue
}

// Retry puts the messages that a campaign has set aside back in their queues: those of some runs, or all if none
// is named. The campaign handles them at once if it is running, and otherwise when it resumes.
func Retry(ctx context.Context, store *storage.Store, identity *messages.Campaign, runs []uint64) ([]Retried, error) {
	asides, err := readAsides(ctx, store, identity.Id, runs)
	if err != nil || len(asides) == 0 {
		return nil, err
	}
	c := &campaign{Options: Options{Identity: identity, Store: store}, crew: &crew{bus: store.Bus, identity: identity}}
	if err := errors.Join(c.openQueues(ctx), c.crew.openQueues(ctx)); err != nil {
		return nil, err
	}
	var retried []Retried
	for _, aside := range asides {
		err := store.Retry(ctx, identity.Id, aside)
		if err != nil && !errors.Is(err, storage.ErrNoRetry) {
			return retried, err
		}
		retried = append(retried, Retried{aside, err})
	}
	return retried, nil
}

// readAsides returns a message once, though several queues or several tries have set it aside.
func readAsides(
	ctx context.Context, store *storage.Store, campaign string, runs []uint64,
) (asides []*messages.SetAside, err error) {
	seen := map[string]bool{}
	err = store.Journal(campaign, messages.AsideJournal, func(event *messages.Event) {
		aside := event.GetSetAside()
		key := fmt.Sprint(aside.GetSubject(), " ", aside.GetRunId())
		if aside != nil && !seen[key] && (len(runs) == 0 || slices.Contains(runs, aside.RunId)) {
			seen[key] = true
			asides = append(asides, aside)
		}
	}).CatchUp(ctx)
	return asides, err
}
