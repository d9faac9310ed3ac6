package shm

import (
	"slices"

	"github.com/fsrace/fsrace/messages/trace"
)

// Mounted is what a guest has left in the shared memory by the end of its mount.
type Mounted struct {
	Disk  Disk
	Trace trace.Trace
	Log   []byte
}

// AwaitAfterMount has the guest get ready once more when it has mounted, and take in its program again.
func (m Memory) AwaitAfterMount() { m.shared().awaitsAfterMount = 1 }

// Mounted copies that out of a stopped guest, which was given an image. It returns nil if any of it did not fit.
func (m Memory) Mounted(given Disk) *Mounted {
	log := &m.shared().log
	t, truncated := m.Trace()
	if truncated || log.size > logSize {
		return nil
	}
	return &Mounted{m.Disk(given), t, slices.Clone(log.bytes[:log.size])}
}

// SetMounted puts it back, in place of SetDisk.
func (m Memory) SetMounted(mounted *Mounted) error {
	s := m.shared()
	s.nrRecords = uint32(copy(s.records[:], mounted.Trace))
	s.log.size = uint64(copy(s.log.bytes[:], mounted.Log))
	return m.SetDisk(mounted.Disk)
}
