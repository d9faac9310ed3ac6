package index

import "github.com/fsrace/fsrace/messages/trace"

// IsFolioLock reports whether the record of a lock or an unlock is of a folio's lock.
func IsFolioLock(r *trace.Record) bool {
	const locked = 0 // PG_locked
	return r.Flags.Has(trace.BitLock) && r.Size == locked
}
