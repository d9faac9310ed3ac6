package qemu

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

// A State is that of the processors and the devices, in the form in which QEMU migrates it.
type State []byte

// A section begins with a type and an id, and then has its name after that one's length.
const sectionHead = 1 + 4

// firstDevice names the section that follows those of the memory.
const firstDevice = "\x05timer"

// withoutROMs cuts out the sections of memory. They have only the firmware, which a booted guest is done with.
func (s State) withoutROMs() State {
	from, to := bytes.Index(s, []byte("\x03ram")), bytes.Index(s, []byte(firstDevice))
	if from < sectionHead || to < from {
		return s
	}
	return slices.Concat(s[:from-sectionHead], s[to-sectionHead:])
}

// Empty returns a state of no device, whose loading only resets the machine.
func (s State) Empty() State {
	const endOfSections = 0
	first := bytes.Index(s, []byte(firstDevice)) - sectionHead
	if first < 0 {
		return s
	}
	return append(slices.Clone(s[:first]), endOfSections)
}

// ErrNotQuiet says that a state was saved at a moment that KeepingTranslations cannot use.
var ErrNotQuiet = errors.New("the processors are not as a reset leaves them")

// KeepingTranslations returns a state whose loading keeps QEMU's translated
// code, which makes the next run several times faster.
//
// QEMU drops that code when it loads a cpu_common section, so those are cut
// out. They hold only whether a processor is halted and has an interrupt
// pending, and the reset before each load sets that: the first running, the
// others halted, nothing pending. The saved state has to agree.
func (s State) KeepingTranslations() (State, error) {
	const (
		name = "\x0acpu_common"
		// After its name come instance, version, halted and pending, and last a footer's type and id.
		tail       = 4*4 + 1 + 4
		footer int = 0x7e
	)
	for cpu := 0; ; cpu++ {
		at := bytes.Index(s, []byte(name))
		if at < 0 && cpu > 0 {
			return s, nil
		}
		if at < sectionHead || at+len(name)+tail > len(s) {
			return nil, errors.New("this QEMU saves its processors in another form")
		}
		body := s[at+len(name):]
		halted := binary.BigEndian.Uint32(body[8:]) != 0
		pending := binary.BigEndian.Uint32(body[12:]) != 0
		if halted != (cpu > 0) || pending || int(body[16]) != footer {
			return nil, ErrNotQuiet
		}
		s = slices.Concat(s[:at-sectionHead], body[tail:])
	}
}
