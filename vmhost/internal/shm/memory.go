package shm

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/fsrace/fsrace/messages/observed"
	"github.com/fsrace/fsrace/messages/trace"
)

// Memory is a Mapping of Size bytes, seen as struct fsrace_shared and a disk.
// Nothing that the guest wrote there is trusted.
type Memory struct{ *Mapping }

func (m Memory) shared() *shared { return (*shared)(unsafe.Pointer(&m.Bytes[0])) }

// Status may be read while the guest runs.
func (m Memory) Status() Status { return Status(atomic.LoadUint32(&m.shared().status)) }

// Go tells a guest that is running to start on what has been laid out.
func (m Memory) Go() { atomic.StoreUint32(&m.shared().goAhead, 1) }

// Awaits reports whether the guest is ready, and has not been told to start.
func (m Memory) Awaits() bool {
	return atomic.LoadUint32(&m.shared().goAhead) == 0 && m.Status() == Ready
}

// Trace copies out the records of a stopped guest, and says if some did not fit.
func (m Memory) Trace() (t trace.Trace, truncated bool) {
	return slices.Clone(m.recorded()), m.shared().nrRecords > trace.MaxRecords
}

func (m Memory) recorded() trace.Trace {
	s := m.shared()
	return s.records[:min(s.nrRecords, trace.MaxRecords)]
}

// Clear undoes a run and tells the guest to start once it is continued. A slot
// that a dying guest claims and never fills must not keep an older record.
func (m Memory) Clear() {
	s := m.shared()
	clear(m.recorded())
	clear(s.edges[:])
	s.clearCountdowns()
	clear(s.holds[:])
	s.status = uint32(Ready)
	s.goAhead = 1
	s.nrRecords = 0
	s.untraced = 0
	s.stream = stream{}
	s.pauseAt = 0
	s.outputSize = 0
	s.log.on, s.log.hasDisk, s.log.size = 0, 0, 0
	s.scratchPages = 0
	s.awaitsAfterMount = 0
}

// AddScratchDisk follows Clear. It has the room that further disks leave.
func (m Memory) AddScratchDisk() { m.shared().scratchPages = diskPages }

func (s *shared) clearCountdowns() {
	clear(s.countdown[:])
	clear(s.countdownHigh[:])
}

// TraceNothing follows Clear.
func (m Memory) TraceNothing() { m.shared().untraced = 1 }

// KeepLog follows Clear.
func (m Memory) KeepLog(ofDisk bool) {
	log := &m.shared().log
	log.on = 1
	if ofDisk {
		log.hasDisk = 1
	}
}

// Log reads that of a stopped guest. It returns nil if some of it did not fit, or if it makes no sense.
func (m Memory) Log() *observed.Log {
	log := &m.shared().log
	if log.size > logSize {
		return nil
	}
	parsed, _ := observed.Parse(slices.Clone(log.bytes[:log.size]))
	return parsed
}
