// Package cluster has the actors by which hosts find each other: a coordinator's
// heartbeat and machine publisher, and the worker that lends it VMs.
package cluster

import (
	"time"

	"github.com/fsrace/fsrace/actors/lease"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
)

// Present tells a heartbeat's parent who is on the roster.
type Present struct {
	Workers int // whichever campaigns they lend to
	LentVMs int // to this one
}

// HeartbeatConfig is what a heartbeat is told as it starts.
type HeartbeatConfig struct {
	Bus   *bus.Bus
	Lease lease.Lease
}

// New returns the actor that renews a lease once a second. It writes the last *messages.Coordinator that it was sent.
func (config HeartbeatConfig) New() mailbox.Actor {
	return &heartbeat{config, config.Lease.Entry()}
}

type heartbeat struct {
	HeartbeatConfig
	entry *messages.Coordinator
}

type beat struct{}

func (h *heartbeat) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case mailbox.Started:
		c.Every(time.Second, beat{})
	case *messages.Coordinator:
		// Workers join and leave by whether there is a machine, and should not wait for the next beat.
		if message.Machine != h.entry.Machine {
			c.Send(c.Self(), beat{})
		}
		h.entry = message
	case beat:
		return h.beat(c)
	}
	return nil
}

func (h *heartbeat) beat(c *mailbox.Context) error {
	if err := h.Lease.Renew(c, h.entry); err != nil {
		return err
	}
	workers, err := h.Bus.Workers(c)
	if err != nil {
		return err
	}
	present := Present{Workers: len(workers)}
	for _, worker := range workers {
		present.LentVMs += int(worker.Lent[h.entry.Campaign.Id])
	}
	c.TellParent(present)
	return nil
}
