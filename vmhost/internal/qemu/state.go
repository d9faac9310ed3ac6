package qemu

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os/exec"
	"slices"
)

// One cluster holds a whole saved state, so the state lies in the file in one piece.
const clusterSize = 512 << 10

// CreateState makes an empty qcow2 file for Save to write to.
func CreateState(name string) error {
	options := fmt.Sprint("cluster_size=", clusterSize)
	out, err := exec.Command("qemu-img", "create", "-q", "-f", "qcow2", "-o", options, name, "2M").CombinedOutput()
	if err != nil {
		return fmt.Errorf("qemu-img: %w: %s", err, out)
	}
	return nil
}

// ErrNotQuiet says that a state was saved at a moment that KeepTranslations cannot use.
var ErrNotQuiet = errors.New("the processors are not as a reset leaves them")

// KeepTranslations returns a state file whose loading keeps QEMU's translated
// code, which makes the next run several times faster.
//
// QEMU drops that code when it loads a cpu_common section, so those are cut
// out. They hold only whether a processor is halted and has an interrupt
// pending, and the reset before each load sets that: the first running, the
// others halted, nothing pending. The saved state has to agree.
func KeepTranslations(state []byte) ([]byte, error) {
	const (
		name = "\x0acpu_common"
		// A section is a type and an id, its name, then instance, version,
		// halted and pending, and last a footer's type and id.
		head, tail     = 1 + 4, 4*4 + 1 + 4
		footer     int = 0x7e
	)
	start := bytes.Index(state, []byte("QEVM"))
	if start < 0 || start%clusterSize != 0 {
		return nil, errors.New("no saved state in the qcow2 file")
	}
	out := slices.Clone(state)
	stream := out[start:min(start+clusterSize, len(out))]
	for cpu := 0; ; cpu++ {
		at := bytes.Index(stream, []byte(name))
		if at < 0 && cpu > 0 {
			return out, nil
		}
		if at < head || at+len(name)+tail > len(stream) {
			return nil, errors.New("this QEMU saves its processors in another form")
		}
		body := stream[at+len(name):]
		halted := binary.BigEndian.Uint32(body[8:]) != 0
		pending := binary.BigEndian.Uint32(body[12:]) != 0
		if halted != (cpu > 0) || pending || int(body[16]) != footer {
			return nil, ErrNotQuiet
		}
		moved := copy(stream[at-head:], body[tail:])
		clear(stream[at-head+moved:])
	}
}
