package trace

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/klauspost/compress/s2"
)

const (
	// MaxRecords is the most that one run can record.
	MaxRecords = 1 << 22

	// blockRecords keeps even an incompressible block under NATS's default limit of 1 MiB.
	blockRecords = 1 << 15
	recordSize   = int(unsafe.Sizeof(Record{}))

	// maxSpan is larger than any allocation that the kernel's page allocator makes.
	maxSpan = 8 << 20
	// maxBytes bounds the work that a trace can ask of a checker. Real runs touch a few MiB.
	maxBytes = 16 << 30
)

// ErrCorrupt marks a trace that the runtime cannot have written.
var ErrCorrupt = errors.New("corrupt trace")

// Bytes returns the trace as the guest wrote it, sharing its memory. Guest and
// host are both little-endian.
func (t Trace) Bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(t))), len(t)*recordSize)
}

// Encode cuts a trace into compressed blocks. They are on the bus for a moment
// only, so speed counts for more than size.
func Encode(t Trace) (blocks [][]byte) {
	room := make([]byte, s2.MaxEncodedLen(min(len(t), blockRecords)*recordSize))
	for block := range slices.Chunk(t, blockRecords) {
		blocks = append(blocks, slices.Clone(s2.Encode(room, block.Bytes())))
	}
	return blocks
}

// Decode is the inverse of Encode, for a trace of a known number of records.
func Decode(blocks [][]byte, records int) (Trace, error) {
	if records < 0 || records > MaxRecords {
		return nil, fmt.Errorf("%w: %d records", ErrCorrupt, records)
	}
	t := make(Trace, records)
	rest := t.Bytes()
	for i, block := range blocks {
		size, err := s2.DecodedLen(block)
		if err == nil && size <= len(rest) {
			_, err = s2.Decode(rest[:size], block)
		}
		if err != nil || size > len(rest) {
			return nil, fmt.Errorf("%w: block %d does not decompress into its place", ErrCorrupt, i)
		}
		rest = rest[size:]
	}
	if len(rest) != 0 {
		return nil, fmt.Errorf("%w: %d bytes are missing", ErrCorrupt, len(rest))
	}
	return t, nil
}

// FillSlots mends the trace of a guest that was stopped while processors had claimed slots and not yet filled
// them. Each gets a record that says nothing, so that the others keep their seqs.
func (t Trace) FillSlots() {
	const most = 16 // one for each level of interrupts, on each processor
	for seq, filled := 1, 0; seq < len(t) && filled < most; seq++ {
		if t[seq].Kind == 0 {
			t[seq] = Record{Kind: Changed, Context: t[seq-1].Context, Depth: t[seq-1].Depth}
			filled++
		}
	}
}

// Validate checks what its readers rely on, since a crashing kernel can write
// anything: kinds are known, contexts are small numbers that have begun, and
// ranges are bounded and do not wrap.
func (t Trace) Validate() error {
	// A context may be numbered just before another that records first.
	begun := make([]bool, len(t)+16)
	var touched uint64
	for seq := range t {
		var fault string
		r := &t[seq]
		ranged := r.Kind == Access || r.Kind == Hold || r.Kind == Alloc || r.Kind == Free || r.Kind == Origin
		switch {
		case r.Kind == 0 || r.Kind >= endOfKinds:
			fault = "is of no known kind"
		case r.Context == 0 || int(r.Context) >= len(begun):
			fault = "has an impossible context"
		case begun[r.Context] == (r.Kind == Begin):
			fault = "is in a context that did not begin exactly once"
		case ranged && (r.Size == 0 || r.Size > maxSpan || r.Addr+Addr(r.Size)+lineSize < r.Addr):
			fault = "has an impossible range"
		case touched > maxBytes:
			fault = "is past more memory than a run can touch"
		}
		if fault != "" {
			return fmt.Errorf("%w: record %d %s", ErrCorrupt, seq, fault)
		}
		begun[r.Context] = true
		if ranged {
			touched += uint64(r.Size)
		}
	}
	return nil
}
