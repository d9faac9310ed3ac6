package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage/outage"
)

// ErrTraceGone says that a trace has left the bus, as it does once it is archived.
var ErrTraceGone = errors.New("the trace is no longer on the bus")

// All attempts at a run share a subject, so dropping it also takes what an
// executor that was killed half way left.
func traceSubject(campaign string, run uint64) string {
	return messages.Topic(fmt.Sprint("trace.", run)).In(campaign)
}

// PutTrace stores a trace in compressed blocks, and returns their sequences.
func (b *Bus) PutTrace(ctx context.Context, campaign string, run uint64, t trace.Trace) ([]uint64, error) {
	var sequences []uint64
	for _, block := range trace.Encode(t) {
		ack, err := b.js.Publish(ctx, traceSubject(campaign, run), block)
		if err != nil {
			return nil, fmt.Errorf("cannot publish a trace: %w", outage.Mark(err))
		}
		sequences = append(sequences, ack.Sequence)
	}
	return sequences, nil
}

// FetchTrace returns the trace of a run. It may fail with ErrTraceGone or trace.ErrCorrupt.
func (b *Bus) FetchTrace(ctx context.Context, run *messages.RunFinished) (trace.Trace, error) {
	var blocks [][]byte
	for _, sequence := range run.TraceBlocks {
		block, err := b.traces.GetMsg(ctx, sequence)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil, ErrTraceGone
		}
		if err != nil {
			return nil, fmt.Errorf("cannot fetch a trace: %w", outage.Mark(err))
		}
		// After a power cut the stream gives out its last sequences again.
		if !strings.HasSuffix(block.Subject, fmt.Sprint(".trace.", run.Request.GetRunId())) {
			return nil, ErrTraceGone
		}
		blocks = append(blocks, block.Data)
	}
	return trace.Decode(blocks, int(run.Records))
}

// DropTrace deletes the blocks of every attempt at a run.
func (b *Bus) DropTrace(ctx context.Context, campaign string, run uint64) error {
	return outage.Mark(b.traces.Purge(ctx, jetstream.WithPurgeSubject(traceSubject(campaign, run))))
}

// TracesOnBus lists the runs of a campaign that have blocks on the bus.
func (b *Bus) TracesOnBus(ctx context.Context, campaign string) (runs []uint64, err error) {
	listed, err := subjects(ctx, b.traces, messages.AnyTrace.In(campaign))
	for _, subject := range listed {
		if run, err := strconv.ParseUint(subject[strings.LastIndexByte(subject, '.')+1:], 10, 64); err == nil {
			runs = append(runs, run)
		}
	}
	return runs, err
}
