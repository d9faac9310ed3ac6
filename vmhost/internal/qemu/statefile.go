package qemu

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os/exec"
)

// A load rewrites several tables of a cluster each, so clusters are small.
const clusterSize = 8 << 10

// CreateStateFile makes an empty qcow2 file for Save to write to.
func CreateStateFile(name string) error {
	options := fmt.Sprint("cluster_size=", clusterSize)
	out, err := exec.Command("qemu-img", "create", "-q", "-f", "qcow2", "-o", options, name, "2M").CombinedOutput()
	if err != nil {
		return fmt.Errorf("qemu-img: %w: %s", err, out)
	}
	return nil
}

// A StateFile is the bytes of such a file, after a Save.
type StateFile []byte

// State returns what was saved, without the firmware.
func (f StateFile) State() State { return State(bytes.Join(f.clusters(), nil)).withoutROMs() }

// Put has the next Load take another state. One without the firmware always has room.
func (f StateFile) Put(state State) {
	for _, cluster := range f.clusters() {
		state = state[copy(cluster, state):]
	}
}

// clusters returns the pieces of the first snapshot's state, by QEMU's docs/interop/qcow2. The state
// follows the disk, which one second-level table maps, and so is under the next such table.
func (f StateFile) clusters() (clusters [][]byte) {
	const snapshotsInHeader, sizeInSnapshot, entry, offsetBits = 64, 32, 8, 0x00ff_ffff_ffff_fe00
	snapshot := f.number(snapshotsInHeader)
	table := f.number(f.number(snapshot)+entry) & offsetBits
	for left := f.number(snapshot+sizeInSnapshot) >> 32; left > 0; table += entry {
		at, size := f.number(table)&offsetBits, min(left, clusterSize)
		if at == 0 || at+size > uint64(len(f)) {
			return nil
		}
		clusters, left = append(clusters, f[at:at+size]), left-size
	}
	return clusters
}

// number returns 0 past the end.
func (f StateFile) number(at uint64) uint64 {
	var word [8]byte
	copy(word[:], f[min(at, uint64(len(f))):])
	return binary.BigEndian.Uint64(word[:])
}
