package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
)

// Retried is what came of asking for one message again.
type Retried struct {
	Campaign string
	Run      uint64
	Refusal  error // nil if the message is back in its queue
}

// Retry puts the messages that were set aside back in their queues: those of some runs, or all if none
// is named. A campaign handles them at once if it is running, and otherwise when it resumes.
func (e *Env) Retry(ctx context.Context, runs []uint64) (retried []Retried, err error) {
	store, err := e.Open(ctx, Existing)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	campaigns, err := store.Bus.Campaigns(ctx)
	if err != nil {
		return nil, err
	}
	for _, campaign := range campaigns {
		more, err := retry(ctx, store.Bus, campaign.Id, runs)
		retried = append(retried, more...)
		if err != nil {
			return retried, err
		}
	}
	return retried, nil
}

func retry(ctx context.Context, b *bus.Bus, campaign string, runs []uint64) (retried []Retried, err error) {
	asides, err := readAsides(ctx, b, campaign, runs)
	if err != nil || len(asides) == 0 {
		return nil, err
	}
	if _, err := queues.Open(ctx, b, campaign, queues.All...); err != nil {
		return nil, err
	}
	for _, aside := range asides {
		err := b.Retry(ctx, campaign, aside)
		if err != nil && !errors.Is(err, bus.ErrNoRetry) {
			return retried, err
		}
		retried = append(retried, Retried{campaign, aside.RunId, err})
	}
	return retried, nil
}

// readAsides returns a message once, though several queues or several tries have set it aside.
func readAsides(
	ctx context.Context, b *bus.Bus, campaign string, runs []uint64,
) (asides []*messages.SetAside, err error) {
	seen := map[string]bool{}
	err = b.Journal(campaign, messages.AsideJournal, func(event *messages.Event) {
		aside := event.GetSetAside()
		key := fmt.Sprint(aside.GetSubject(), " ", aside.GetRunId())
		if aside != nil && !seen[key] && (len(runs) == 0 || slices.Contains(runs, aside.RunId)) {
			seen[key] = true
			asides = append(asides, aside)
		}
	}).CatchUp(ctx)
	return asides, err
}
