package shm

import (
	"bytes"
	"testing"

	"golang.org/x/sys/unix"
)

func mapped(t *testing.T, size int) *Mapping {
	m, err := Map("test", size)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m
}

func pageOf(text string) []byte { return bytes.Repeat([]byte(text), pageSize) }

func TestMemoryGoesBackToEitherSnapshot(t *testing.T) {
	ram := RAM{Mapping: mapped(t, 8*pageSize)}
	restored := func(pages Pages, unchanged Span) (firsts string) {
		if err := ram.Restore(pages, unchanged); err != nil {
			t.Fatal(err)
		}
		for number := range 5 {
			firsts += string(max(ram.Bytes[number*pageSize], '.'))
		}
		return firsts
	}
	booted, mounted := Pages{0: pageOf("t"), 1: pageOf("a")}, Pages{0: pageOf("t"), 1: pageOf("b"), 2: pageOf("c")}
	if got := restored(mounted, Span{}); got != "tbc.." {
		t.Errorf("at first it has %s", got)
	}
	ram.Bytes[0], ram.Bytes[4*pageSize] = 'x', 'y'
	if got := restored(booted, Span{0, 1}); got != "xa..." {
		t.Errorf("with its text passed over it has %s", got)
	}
	if got := restored(booted, Span{}); got != "ta..." {
		t.Errorf("in whole it has %s", got)
	}
}

func TestMemoryThatOneRunHasFilledIsGivenBack(t *testing.T) {
	ram := RAM{Mapping: mapped(t, 2*mostSpare)}
	copy(ram.Bytes, bytes.Repeat([]byte("x"), len(ram.Bytes)))
	var file unix.Stat_t
	err := ram.Restore(Pages{3: pageOf("a")}, Span{})
	if unix.Fstat(int(ram.File.Fd()), &file) != nil || err != nil || file.Blocks*512 != pageSize {
		t.Errorf("it keeps %d blocks: %v", file.Blocks, err)
	}
	if bytes.Contains(ram.Bytes, []byte("x")) || ram.Bytes[3*pageSize] != 'a' {
		t.Error("it does not have the snapshot's contents")
	}
}

func TestThePlainTextLacksOnlyItsCalls(t *testing.T) {
	const call, across, last = pageSize - 5, 2*pageSize - 4, 2<<20/pageSize - 1
	m, ram := Memory{mapped(t, Size)}, Pages{0: pageOf("a"), 1: pageOf("b"), last: pageOf("c"), last + 1: pageOf("d")}
	m.SetPlainText(ram, []uint32{call, across})
	m.Clear()
	text := m.Bytes[textOffset:]
	if got := text[call-1 : call+6]; string(got) != "a"+string(nop)+"b" || ram[0][call] != 'a' {
		t.Errorf("around the call it has %q, or the original has changed", got)
	}
	if got := text[across : across+4]; string(got) != "bbbb" {
		t.Errorf("a call across two pages has become %q", got)
	}
	if end := m.shared().plainTextEnd; end != 2<<20 || text[end-1] != 'c' || text[end] != 0 {
		t.Errorf("it does not end with its large page, but at %d", end)
	}
}
