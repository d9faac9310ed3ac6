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
	More     []int64 // the sizes of further disks, whose pages follow each other from MaxDisk on
	Pages    Pages
	Poisoned []bool // by page, if any is: unless it is in Pages, it reads as observed.Poison and not as zeros
}

// Check reports whether the guest has room for the image.
func (d Disk) Check() error {
	if d.Size > MaxDisk || len(d.More) > MaxMoreDisks || d.end() > 2*MaxDisk {
		return fmt.Errorf("a disk may have %d MiB, and so may up to %d further disks together", MaxDisk>>20, MaxMoreDisks)
	}
	return nil
}

func (d Disk) end() (end int64) {
	d.eachDisk(func(_ int, _, endPage int64) { end = endPage * pageSize })
	return end
}

func (d Disk) eachDisk(visit func(i int, firstPage, endPage int64)) {
	visit(0, 0, d.Size/pageSize)
	first := int64(diskPages)
	for i, size := range d.More {
		visit(1+i, first, first+size/pageSize)
		first += size / pageSize
	}
}

func (s *shared) presenceOf(page int64) *uint8 {
	if page < diskPages {
		return &s.diskPresent[page]
	}
	return &s.scratchPresent[page-diskPages]
}

// WholePages rounds a size up to what a Disk can have.
func WholePages(size int64) int64 { return (size + pageSize - 1) &^ (pageSize - 1) }

// SetDisk puts a fresh copy of an image on the guest's disk.
func (m Memory) SetDisk(disk Disk) error {
	if err := disk.Check(); err != nil {
		return err
	}
	s := m.shared()
	s.diskPages = uint32(disk.Size / pageSize)
	clear(s.morePages[:])
	for i, size := range disk.More {
		s.morePages[i] = uint64(size / pageSize)
	}
	clear(s.diskPresent[:])
	clear(s.scratchPresent[:])
	for number, is := range disk.Poisoned {
		if is {
			*s.presenceOf(int64(number)) = poisoned
		}
	}
	for number, page := range disk.Pages {
		*s.presenceOf(number) = present
		copy(m.Bytes[diskOffset+number*pageSize:], page)
	}
	return nil
}

// Disk copies out the image of a stopped guest, which was given another at first.
func (m Memory) Disk(given Disk) Disk {
	disk := Disk{Size: given.Size, More: given.More, Pages: Pages{}}
	for number := range disk.end() / pageSize {
		presence := *m.shared().presenceOf(number)
		switch page := m.Bytes[diskOffset+number*pageSize:][:pageSize]; {
		case presence == poisoned:
			disk.poison(number)
		case presence != absent && !bytes.Equal(page, zeros):
			disk.Pages[number] = slices.Clone(page)
		}
	}
	return disk
}

func (d *Disk) poison(number int64) {
	if d.Poisoned == nil {
		d.Poisoned = make([]bool, d.end()/pageSize)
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
		end := min(r.Offset+r.Size, d.end())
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

// Save writes each disk to an empty file, sparsely. Poisoned pages are holes there.
func (d Disk) Save(files []*os.File) (err error) {
	d.eachDisk(func(i int, first, end int64) {
		err = errors.Join(err, files[i].Truncate((end-first)*pageSize))
		for number, page := range d.Pages {
			if err == nil && first <= number && number < end {
				_, err = files[i].WriteAt(page, (number-first)*pageSize)
			}
		}
	})
	return err
}

// Load takes the pages of each disk from a file.
func (d *Disk) Load(files []*os.File) (err error) {
	d.Pages = Pages{}
	d.eachDisk(func(i int, first, end int64) {
		pages, readErr := ReadPages(files[i])
		err = errors.Join(err, readErr)
		for number, page := range pages {
			if first+number < end {
				d.Pages[first+number] = page
			}
		}
	})
	return err
}

// Hash tells one image from another.
func (d Disk) Hash() string {
	sum := sha256.New()
	fmt.Fprint(sum, d.Size, d.More, d.Poisoned)
	for _, number := range slices.Sorted(maps.Keys(d.Pages)) {
		fmt.Fprintf(sum, " %d %s", number, d.Pages[number])
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
