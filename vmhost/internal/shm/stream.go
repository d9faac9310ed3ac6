package shm

import (
	"slices"
	"sync/atomic"

	"github.com/fsrace/fsrace/messages/trace"
)

// Stream has the records go round, and puts the holds off until a window begins. It follows SetSchedule.
func (m Memory) Stream(window uint32) {
	s := m.shared()
	s.stream = stream{on: 1, window: window, holds: s.holds}
	for i, h := range s.holds {
		s.stream.countdown[i] = s.countdown[siteSlot(h.pc)]
	}
	clear(s.holds[:])
	s.clearCountdowns()
}

// Claimed counts the records so far. It may be read while the guest runs.
func (m Memory) Claimed() uint32 { return atomic.LoadUint32(&m.shared().nrRecords) }

// Records copies out the records of some slots. It fails if the guest has come round to them again.
func (m Memory) Records(from, to uint32) (t trace.Trace, ok bool) {
	ring := m.shared().records[from%trace.MaxRecords:]
	first := min(int(to-from), len(ring))
	t = slices.Concat(ring[:first], m.shared().records[:int(to-from)-first])
	return t, m.Claimed()-from <= trace.MaxRecords
}

// Output returns what a workload has printed from an offset on, less what the ring has lost, and its new end.
func (m Memory) Output(from uint64) (text []byte, end uint64) {
	s := m.shared()
	end = max(from, atomic.LoadUint64(&s.outputSize))
	for at := end - min(end-from, outputSize); at < end; at++ {
		text = append(text, s.output[at%outputSize])
	}
	return text, end
}

// PauseAt has the guest stop as it claims a slot, until Unpause.
func (m Memory) PauseAt(slot uint32) { m.shared().pauseAt = slot + 1 }

// Unpause lets it go on once it is continued.
func (m Memory) Unpause() { m.shared().pauseAt = 0 }
