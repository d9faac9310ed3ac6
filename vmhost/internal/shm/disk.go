package shm

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/fsrace/fsrace/messages/observed"
)

// A Disk is an image.
type Disk struct {
	Size     int64
	Pages    Pages
	Poisoned []bool // by page, if any is: unless it is in Pages, it reads as observed.Poison and not as zeros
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
	for number, is := range disk.Poisoned {
		if is {
			s.diskPresent[number] = poisoned
		}
	}
	for number, page := range disk.Pages {
		s.diskPresent[number] = present
		copy(m.Bytes[diskOffset+number*pageSize:], page)
	}
	return nil
}

// Disk copies out the image of a stopped guest, which was given one of this size.
func (m Memory) Disk(size int64) Disk {
	disk := Disk{Size: size, Pages: Pages{}}
	for number, presence := range m.shared().diskPresent[:size/pageSize] {
		switch page := m.Bytes[diskOffset+number*pageSize:][:pageSize]; {
		case presence == poisoned:
			disk.poison(int64(number))
		case presence != absent && !bytes.Equal(page, zeros):
			disk.Pages[int64(number)] = slices.Clone(page)
		}
	}
	return disk
}

func (d *Disk) poison(number int64) {
	if d.Poisoned == nil {
		d.Poisoned = make([]bool, diskPages)
	}
	d.Poisoned[number] = true
	delete(d.Pages, number)
}

// With returns the image as some requests leave it, just as the guest's disk would.
func (d Disk) With(requests []observed.Request) Disk {
	d.Pages, d.Poisoned = maps.Clone(d.Pages), slices.Clone(d.Poisoned)
	if d.Pages == nil {
		d.Pages = Pages{}
	}
	for _, r := range requests {
		end := min(r.Offset+r.Size, d.Size)
		for at := r.Offset; at < end; at += pageSize - at%pageSize {
			if r.Data != nil {
				page := d.copyOfPage(at / pageSize)
				copy(page[at%pageSize:], r.Data[at-r.Offset:])
				d.Pages[at/pageSize] = page
			} else if at%pageSize == 0 && at+pageSize <= end {
				d.poison(at / pageSize)
			}
		}
	}
	return d
}

func (d Disk) copyOfPage(number int64) []byte {
	switch page := d.Pages[number]; {
	case page != nil:
		return slices.Clone(page)
	case d.Poisoned != nil && d.Poisoned[number]:
		return bytes.Repeat([]byte{observed.Poison}, pageSize)
	default:
		return make([]byte, pageSize)
	}
}

// Save writes the image to an empty file, sparsely. Poisoned pages are holes there.
func (d Disk) Save(file *os.File) error {
	err := file.Truncate(d.Size)
	for number, page := range d.Pages {
		if err == nil {
			_, err = file.WriteAt(page, number*pageSize)
		}
	}
	return err
}

// Hash tells one image from another.
func (d Disk) Hash() string {
	sum := sha256.New()
	fmt.Fprint(sum, d.Size, d.Poisoned)
	for _, number := range slices.Sorted(maps.Keys(d.Pages)) {
		fmt.Fprintf(sum, " %d %s", number, d.Pages[number])
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
