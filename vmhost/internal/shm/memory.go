package shm

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"unsafe"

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

// Went reports whether it has. Only a stock guest says so.
func (m Memory) Went() bool { return atomic.LoadUint32(&m.shared().goAhead) == 0 }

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
	if len(m.Bytes) == LargeSize {
		s.scratchPages = diskPages
		clear(s.scratchPresent[:])
	}
}

func (s *shared) clearCountdowns() {
	clear(s.countdown[:])
	clear(s.countdownHigh[:])
}

// TraceNothing follows Clear.
func (m Memory) TraceNothing() { m.shared().untraced = 1 }

// A Disk is an image.
type Disk struct {
	Size  int64
	Pages Pages
}

// WholePages rounds a size up to what a Disk can have.
func WholePages(size int64) int64 { return (size + pageSize - 1) &^ (pageSize - 1) }

// SetDisk puts a fresh copy of an image on the guest's disk.
func (m Memory) SetDisk(disk Disk) error {
	if disk.Size > MaxDisk {
		return errors.New("the image is larger than the guest's disk of 384 MiB")
	}
	s := m.shared()
	s.diskPages = uint32(disk.Size / pageSize)
	clear(s.diskPresent[:])
	for number, page := range disk.Pages {
		s.diskPresent[number] = 1
		copy(m.Bytes[diskOffset+number*pageSize:], page)
	}
	return nil
}

// Disk copies out the image of a stopped guest, which was given one of this size.
func (m Memory) Disk(size int64) Disk {
	disk := Disk{Size: size, Pages: Pages{}}
	for number, present := range m.shared().diskPresent[:size/pageSize] {
		if page := m.Bytes[diskOffset+number*pageSize:][:pageSize]; present != 0 && !bytes.Equal(page, zeros) {
			disk.Pages[int64(number)] = slices.Clone(page)
		}
	}
	return disk
}

// Save writes the image to an empty file, sparsely.
func (d Disk) Save(file *os.File) error {
	err := file.Truncate(d.Size)
	for number, page := range d.Pages {
		if err == nil {
			_, err = file.WriteAt(page, number*pageSize)
		}
	}
	return err
}
