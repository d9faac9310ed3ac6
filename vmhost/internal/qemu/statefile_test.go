package qemu

import (
	"bytes"
	"encoding/binary"
	"testing"
)

// stateFile has a state of a cluster and a half, whose second piece lies before its first.
func stateFile(state string) StateFile {
	const snapshot, firstTable, secondTable, tail, head = 1, 2, 3, 4, 5
	f := make(StateFile, 6*clusterSize)
	for at, number := range map[int]uint64{
		64: snapshot * clusterSize, snapshot * clusterSize: firstTable * clusterSize,
		snapshot*clusterSize + 32: clusterSize * 3 / 2 << 32, firstTable*clusterSize + 8: 1<<63 | secondTable*clusterSize,
		secondTable * clusterSize: head * clusterSize, secondTable*clusterSize + 8: tail * clusterSize,
	} {
		binary.BigEndian.PutUint64(f[at:], number)
	}
	f.Put(State(state))
	return f
}

func TestAStateIsReadThroughItsTablesAndLosesItsFirmware(t *testing.T) {
	firmware := string(bytes.Repeat([]byte("rom"), clusterSize/3))
	f := stateFile("QEVM\x01\x00\x00\x00\x02\x03ram" + firmware + "\x04\x00\x00\x00\x00\x05timer devices")
	if got := string(bytes.TrimRight(f.State(), "\x00")); got != "QEVM\x04\x00\x00\x00\x00\x05timer devices" {
		t.Errorf("got %q", got)
	}
	if !bytes.Contains(f[4*clusterSize:5*clusterSize], []byte("devices")) {
		t.Error("the state's end is not in its second piece")
	}
}

func TestAFileThatIsCutShortHasNoState(t *testing.T) {
	f := stateFile("QEVM")
	for _, size := range []int{0, 70, clusterSize + 4, 3 * clusterSize, len(f) - 1} {
		if got := f[:size].State(); len(got) > 0 {
			t.Errorf("%d bytes have a state of %d", size, len(got))
		}
	}
}
