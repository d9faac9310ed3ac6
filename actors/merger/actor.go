package merger

import (
	"github.com/fsrace/fsrace/actors/lease"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
)

// Progress tells the parent how much is covered, and of the runs that were judged since the last.
type Progress struct {
	Branches, Aliases, Orders int
	Outcomes                  []messages.Outcome
}

// Config is what a merger is told as it starts.
type Config struct {
	Campaign string
	Bus      *bus.Bus
	Queue    *bus.Queue
	Journal  *bus.Prefix
	Lease    lease.Lease
}

// New returns the actor, which has not read its journal yet.
func (config Config) New() mailbox.Actor { return &actor{Config: config} }

type actor struct {
	Config
	core    Merger
	journal *bus.Journal
}

func (a *actor) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case mailbox.Started:
		return a.start(c)
	case mailbox.Batch[*messages.RunAnalysed]:
		return a.merge(c, message.Messages)
	}
	return nil
}

func (a *actor) start(c *mailbox.Context) (err error) {
	a.journal, err = a.Journal.Restore(c, a.core.Apply)
	if err != nil {
		return err
	}
	if err := a.Lease.TakeOver(c, a.journal); err != nil {
		return err
	}
	a.report(c, nil)
	mailbox.Consume[*messages.RunAnalysed](c, mailbox.InBatches(a.Queue))
	return nil
}

// merge appends before it answers. A crash in between delivers the runs again, and the core then decides nothing.
func (a *actor) merge(c *mailbox.Context, runs []*messages.RunAnalysed) error {
	var judgements []bus.RunEvent
	for _, analysed := range runs {
		if err := a.journal.Write(c, a.core.Decide(analysed)...); err != nil {
			return err
		}
		judgements = append(judgements, bus.RunEvent{Run: analysed.Run.Request.RunId, Event: a.core.Judge(analysed)})
	}
	if err := a.journal.Sync(c); err != nil {
		return err
	}
	first, err := a.Bus.PublishAll(c, a.Campaign, messages.Judged, judgements)
	var outcomes []messages.Outcome
	for i, analysed := range runs {
		if first[i] {
			outcomes = append(outcomes, analysed.Run.Outcome)
		}
	}
	a.report(c, outcomes)
	return err
}

func (a *actor) report(c *mailbox.Context, outcomes []messages.Outcome) {
	branches, aliases := a.core.Len()
	c.TellParent(Progress{branches, aliases, a.core.Orders(), outcomes})
}
