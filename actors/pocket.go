package actors

import (
	"context"
	"slices"
	"sync"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// These records take 96 MB, and are about twenty runs of ext4.
const pocketRecords, pocketRuns = 4 << 20, 64

// A pocket keeps the traces that this host has lately put on the bus, which
// spares its own checkers and archivers fetching and decoding them. Nobody changes a trace.
type pocket struct {
	mutex   sync.Mutex
	kept    []pocketed // the oldest first
	records int
}

type pocketed struct {
	run    uint64
	blocks []uint64 // tell it from other attempts at the run
	trace  trace.Trace
}

func (p *pocket) put(run *messages.RunFinished, t trace.Trace) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.kept, p.records = append(p.kept, pocketed{run.Request.RunId, run.TraceBlocks, t}), p.records+len(t)
	for p.records > pocketRecords || len(p.kept) > pocketRuns {
		p.records -= len(p.kept[0].trace)
		p.kept = slices.Delete(p.kept, 0, 1)
	}
}

func (p *pocket) find(run *messages.RunFinished) trace.Trace {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, kept := range p.kept {
		if kept.run == run.Request.RunId && slices.Equal(kept.blocks, run.TraceBlocks) {
			return kept.trace
		}
	}
	return nil
}

func (c *crew) traceOf(ctx context.Context, run *messages.RunFinished) (trace.Trace, error) {
	if t := c.pocket.find(run); t != nil {
		return t, nil
	}
	return c.bus.FetchTrace(ctx, run)
}
