package trace

import "iter"

const (
	wordSize = 8
	// lineSize is a compromise: objects are small and scattered, copies are pages.
	lineSize = 256
)

// A Mask selects bytes of an aligned 8-byte word, the lowest address in bit 0.
type Mask uint8

// Words yields each aligned word of a record's range, with the bytes covered.
func (r Record) Words() iter.Seq2[Addr, Mask] {
	return func(yield func(Addr, Mask) bool) {
		end := r.Addr + Addr(r.Size)
		mask := Mask(0xff) << (r.Addr % wordSize)
		for word := r.Addr &^ (wordSize - 1); word < end; word += wordSize {
			if end-word < wordSize {
				mask &= 1<<(end-word) - 1
			}
			if !yield(word, mask) {
				return
			}
			mask = 0xff
		}
	}
}

// MaskOf returns the bytes that a record's range covers in one of its words.
func (r *Record) MaskOf(word Addr) Mask {
	from := max(r.Addr, word) - word
	to := min(r.Addr+Addr(r.Size)-word, wordSize)
	return Mask(uint(1)<<to - uint(1)<<from)
}

// A Shadow keeps a T for each word of the guest's memory. Its zero value is empty.
type Shadow[T any] struct {
	lines map[Addr]*line[T]
	spare []line[T]
	// Most accesses come close after another to the same line.
	recent [1 << recentBits]recentLine[T]
}

const recentBits = 12

type recentLine[T any] struct {
	last Addr // the line's last byte, which no empty entry has
	line *line[T]
}

type line[T any] [lineSize / wordSize]T

// Spread hashes a key to an index of so many bits. Its low bits would not do, since stacks and slabs are aligned alike.
func Spread(key uint64, bits uint) uint64 { return key * 0x9e3779b97f4a7c15 >> (64 - bits) }

// At returns the T of the word that holds addr.
func (s *Shadow[T]) At(addr Addr) *T {
	last := addr | (lineSize - 1)
	recent := &s.recent[Spread(uint64(last), recentBits)]
	if recent.last != last {
		recent.last = last
		recent.line = s.line(addr / lineSize)
	}
	return &recent.line[addr%lineSize/wordSize]
}

func (s *Shadow[T]) line(number Addr) *line[T] {
	if l := s.lines[number]; l != nil {
		return l
	}
	if s.lines == nil {
		s.lines = map[Addr]*line[T]{}
	}
	if len(s.spare) == 0 {
		s.spare = make([]line[T], 128)
	}
	l := &s.spare[0]
	s.lines[number] = l
	s.spare = s.spare[1:]
	return l
}

// Forget zeroes the words of a record's range.
func (s *Shadow[T]) Forget(r Record) {
	end := r.Addr + Addr(r.Size)
	for addr := r.Addr; addr < end; addr = (addr/lineSize + 1) * lineSize {
		if l := s.lines[addr/lineSize]; l != nil {
			last := min(end-1, addr|(lineSize-1))
			clear(l[addr%lineSize/wordSize : last%lineSize/wordSize+1])
		}
	}
}
