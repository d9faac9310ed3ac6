package ledger

import (
	"github.com/fsrace/fsrace/actors/lease"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
)

// Config is what a ledger is told as it starts.
type Config struct {
	Queue   *bus.Queue
	Journal *bus.Prefix
	Lease   lease.Lease
}

// New returns the actor, which has not read its journal yet. It keeps its parent told of the Counts.
func (config Config) New() mailbox.Actor { return &actor{Config: config} }

type actor struct {
	Config
	core    Ledger
	journal *bus.Journal
}

func (a *actor) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case mailbox.Started:
		return a.start(c)
	case mailbox.Batch[*messages.RunAnalysed]:
		return a.record(c, message.Messages)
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
	c.TellParent(a.core.Counts())
	mailbox.Consume[*messages.RunAnalysed](c, mailbox.InBatches(a.Queue))
	return nil
}

func (a *actor) record(c *mailbox.Context, runs []*messages.RunAnalysed) error {
	for _, analysed := range runs {
		if err := a.journal.Write(c, a.core.Decide(analysed)...); err != nil {
			return err
		}
	}
	c.TellParent(a.core.Counts())
	return a.journal.Sync(c)
}
