// Package queues names a campaign's durable consumers. Their names are stored in JetStream, and never change.
package queues

import (
	"context"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
)

// A Name is that of the actor which reads a queue.
type Name string

// A run's events go through them in this order.
const (
	Executor  Name = "executor"
	Recorder  Name = "recorder"
	Merger    Name = "merger"
	Ledger    Name = "ledger"
	Archiver  Name = "archiver"
	Scheduler Name = "scheduler"
)

var (
	// AfterExecutor has those that a finished run goes through, each after those that feed it.
	AfterExecutor = []Name{Recorder, Merger, Ledger, Archiver, Scheduler}
	// All adds that of the runs which have not begun.
	All = append([]Name{Executor}, AfterExecutor...)
)

var topics = map[Name][]messages.Topic{
	Executor:  {messages.Requested},
	Recorder:  {messages.Failed},
	Merger:    {messages.Analysed},
	Ledger:    {messages.Analysed, messages.Rechecked},
	Archiver:  {messages.Analysed},
	Scheduler: {messages.Judged},
}

// A Set is some open queues of one campaign.
type Set map[Name]*bus.Queue

// Open must come before anything is published for the queues: an event that has none is dropped.
func Open(ctx context.Context, b *bus.Bus, campaign string, names ...Name) (Set, error) {
	set := Set{}
	for _, name := range names {
		queue, err := b.Queue(ctx, campaign, string(name), topics[name]...)
		if err != nil {
			return nil, err
		}
		set[name] = queue
	}
	return set, nil
}

// Drained reports whether some queues are known to be empty. Name each after those that feed it.
func (s Set) Drained(ctx context.Context, names ...Name) bool {
	for _, name := range names {
		progress, err := s[name].Progress(ctx)
		if err != nil || progress.Backlog > 0 {
			return false
		}
	}
	return true
}

// Sweep deletes those of a coordinator's campaign and of stopped ones, unless they still hold work.
func Sweep(ctx context.Context, b *bus.Bus, own *messages.Coordinator) error {
	var names []string
	for _, name := range All {
		names = append(names, string(name))
	}
	return b.SweepQueues(ctx, own, names)
}
