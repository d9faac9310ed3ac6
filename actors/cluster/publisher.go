package cluster

import (
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/vmhost"
)

type (
	// Publish asks a publisher to put its machine on the bus, unless it has.
	Publish struct{}
	// Published tells its parent that workers can fetch the machine.
	Published struct{ Spec *messages.MachineSpec }
)

// PublisherConfig is what a machine publisher is told as it starts.
type PublisherConfig struct {
	Campaign string
	Machine  *vmhost.Machine
	Bus      *bus.Bus
}

// New returns the actor that puts a campaign's kernel and image on the bus. Most campaigns never have a worker to ask.
func (config PublisherConfig) New() mailbox.Actor { return &publisher{PublisherConfig: config} }

type publisher struct {
	PublisherConfig
	done bool
}

func (p *publisher) Receive(c *mailbox.Context) error {
	if _, asked := c.Message.(Publish); !asked || p.done {
		return nil
	}
	spec, files, err := p.Machine.Spec()
	if err != nil {
		return err
	}
	for hash, name := range files {
		if err := p.Bus.PutPart(c, hash, name); err != nil {
			return err
		}
	}
	event := &messages.Event{Change: &messages.Event_MachineShared{MachineShared: spec}}
	if err := p.Bus.Record(c, p.Campaign, messages.MachineJournal, event); err != nil {
		return err
	}
	p.done = true
	c.TellParent(Published{spec})
	return nil
}
