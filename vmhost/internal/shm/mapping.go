package shm

import (
	"bytes"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// A Mapping is an anonymous file, mapped. It takes memory only where it is written.
type Mapping struct {
	File  *os.File
	Bytes []byte
}

// NewFile creates an empty anonymous file.
func NewFile(name string) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// Map creates a Mapping of zeros.
func Map(name string, size int) (*Mapping, error) {
	file, err := NewFile(name)
	if err != nil {
		return nil, err
	}
	m := &Mapping{File: file}
	if err := m.File.Truncate(int64(size)); err != nil {
		return nil, errors.Join(err, m.File.Close())
	}
	m.Bytes, err = unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, errors.Join(err, m.File.Close())
	}
	return m, nil
}

// Close frees the memory. Closing nil does nothing.
func (m *Mapping) Close() {
	if m != nil {
		_ = unix.Munmap(m.Bytes) // fails only for a range that is not mapped
		m.File.Close()
	}
}

// Pages are those pages of a file that are not all zeros, by their number.
type Pages map[int64][]byte

var zeros = make([]byte, pageSize)

// ReadPages reads a sparse file.
func ReadPages(file *os.File) (Pages, error) {
	pages := Pages{}
	return pages, eachWritten(file, func(number int64) error {
		page := make([]byte, pageSize)
		if _, err := file.ReadAt(page, number*pageSize); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if !bytes.Equal(page, zeros) {
			pages[number] = page
		}
		return nil
	})
}

// Write copies pages in.
func (m *Mapping) Write(pages Pages) {
	for number, page := range pages {
		copy(m.Bytes[number*pageSize:], page)
	}
}

// eachWritten visits the pages of a file that are not in a hole.
func eachWritten(file *os.File, visit func(number int64) error) error {
	for end := int64(0); ; {
		start, err := file.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return nil
		}
		if err != nil {
			return err
		}
		end, err = file.Seek(start, unix.SEEK_HOLE)
		if err != nil {
			return err
		}
		for number := start / pageSize; number*pageSize < end; number++ {
			if err := visit(number); err != nil {
				return err
			}
		}
	}
}
