package db

import (
	"encoding/binary"

	"github.com/fsrace/fsrace/messages/trace"
)

// nativeBlock lays a trace out as one row in ClickHouse's Native format: the numbers of
// columns and of rows, and then each column's name, type and values. The driver's batches
// grow each column a value at a time, which was half of all that a campaign allocated.
func nativeBlock(campaign string, run uint64, evidence bool, t trace.Trace) []byte {
	const columns, rows, headers = 11, 1, 512
	b := block{append(make([]byte, 0, len(t.Bytes())+headers), columns, rows), len(t)}
	copy(b.column("campaign", "FixedString(12)", 12), campaign)
	binary.LittleEndian.PutUint64(b.column("run_id", "UInt64", 8), run)
	flag := b.column("evidence", "Bool", 1)
	if evidence {
		flag[0] = 1
	}

	context := b.array("contexts", "UInt32", 4)
	pc := b.array("pcs", "UInt32", 4)
	size := b.array("sizes", "UInt32", 4)
	kind := b.array("kinds", "UInt8", 1)
	flags := b.array("flag_sets", "UInt8", 1)
	depth := b.array("depths", "UInt8", 1)
	cpu := b.array("cpus", "UInt8", 1)
	addr := b.array("addrs", "UInt64", 8)
	for i := range t {
		r := &t[i]
		binary.LittleEndian.PutUint32(context[4*i:], uint32(r.Context))
		binary.LittleEndian.PutUint32(pc[4*i:], uint32(r.PC))
		binary.LittleEndian.PutUint32(size[4*i:], r.Size)
		binary.LittleEndian.PutUint64(addr[8*i:], uint64(r.Addr))
		kind[i] = byte(r.Kind)
		flags[i] = byte(r.Flags)
		depth[i] = r.Depth
		cpu[i] = byte(r.CPU)
	}
	return b.data
}

// A block has room for all its columns from the start, so they never move.
type block struct {
	data    []byte
	records int
}

// column adds a column, and returns the place of its value.
func (b *block) column(name, typ string, size int) []byte {
	for _, text := range []string{name, typ} {
		b.data = append(binary.AppendUvarint(b.data, uint64(len(text))), text...)
	}
	start := len(b.data)
	b.data = b.data[:start+size]
	return b.data[start:]
}

// array adds a column with an element for each record, which come after their number.
func (b *block) array(name, element string, width int) []byte {
	value := b.column(name, "Array("+element+")", 8+b.records*width)
	binary.LittleEndian.PutUint64(value, uint64(b.records))
	return value[8:]
}
