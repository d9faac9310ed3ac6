// Package tracecache is the actor that keeps the traces which this host has lately put on the
// bus. That spares the host's own checkers and archivers fetching and decoding them.
package tracecache

import (
	"slices"
	"time"

	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage/bus"
)

// These records take 96 MB, and are about twenty runs of ext4.
const maxRecords, maxRuns = 4 << 20, 64

// A Client reaches a cache. Nobody changes a trace that has been in one.
type Client struct {
	cache mailbox.Address
	bus   *bus.Bus
}

// Spawn starts a cache in front of a bus.
func Spawn(c *mailbox.Context, b *bus.Bus) Client {
	return Client{c.Spawn("trace cache", func() mailbox.Actor { return &cache{} }).Address, b}
}

// Put comes before the run is published, so that it reaches the cache before anyone asks for the trace.
func (k Client) Put(c *mailbox.Context, run *messages.RunFinished, t trace.Trace) {
	c.Send(k.cache, entry{attemptOf(run), t})
}

// Get turns to the bus if the cache does not have the trace, or does not answer.
func (k Client) Get(c *mailbox.Context, run *messages.RunFinished) (trace.Trace, error) {
	answer, _ := c.Ask(k.cache, attemptOf(run), time.Second)
	if t, _ := answer.(trace.Trace); t != nil {
		return t, nil
	}
	return k.bus.FetchTrace(c, run)
}

// An attempt is one try at a run. Its blocks on the bus tell it from others.
type attempt struct {
	run    uint64
	blocks []uint64
}

func attemptOf(run *messages.RunFinished) attempt { return attempt{run.Request.RunId, run.TraceBlocks} }

type entry struct {
	attempt
	trace trace.Trace
}

type cache struct {
	entries []entry // the oldest first
	records int
}

func (k *cache) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case entry:
		k.put(message)
	case attempt:
		c.Respond(k.find(message))
	}
	return nil
}

func (k *cache) put(e entry) {
	k.entries = append(k.entries, e)
	k.records += len(e.trace)
	for k.records > maxRecords || len(k.entries) > maxRuns {
		k.records -= len(k.entries[0].trace)
		k.entries = slices.Delete(k.entries, 0, 1)
	}
}

func (k *cache) find(wanted attempt) trace.Trace {
	for _, e := range k.entries {
		if e.run == wanted.run && slices.Equal(e.blocks, wanted.blocks) {
			return e.trace
		}
	}
	return nil
}
