package sitestat

import (
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// LockSite names the lock that a record takes, downgrades or drops.
func LockSite(run *index.Run, seq int) *messages.LockSite {
	record := &run.Trace[seq]
	// Only the line that takes a lock is sure to name it, so the others go by that one.
	taken := run.LastBefore(seq+1, func(r *trace.Record) bool {
		return r.Kind == trace.Lock && lockset.LockOf(r) == lockset.LockOf(record)
	})
	if taken < 0 {
		taken = seq
	}
	return &messages.LockSite{Pc: uint32(record.PC), Class: record.Size, Name: run.LockNameAt(record.PC, taken)}
}
