package upkeep

import (
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
)

// RecorderConfig is what a recorder is told as it starts.
type RecorderConfig struct{ Queue *bus.Queue }

// New returns the actor that journals what executors have set aside, which those on workers may not.
func (config RecorderConfig) New() mailbox.Actor { return recorder{config} }

type recorder struct{ RecorderConfig }

func (r recorder) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case mailbox.Started:
		mailbox.Consume[*messages.SetAside](c, mailbox.OneByOne(r.Queue))
	case mailbox.Batch[*messages.SetAside]:
		return message.Deliveries[0].JournalAside(c, message.Messages[0])
	}
	return nil
}
