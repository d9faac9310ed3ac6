package db

import (
	"encoding/binary"

	"github.com/fsrace/fsrace/messages/trace"
)

// nativeBlock lays a trace out in ClickHouse's Native format: the numbers of columns
// and of rows, and then each column's name, type and values. The driver's batches
// grow each column a value at a time, which was half of all that a campaign allocated.
func nativeBlock(campaign string, run uint64, evidence bool, t trace.Trace) []byte {
	const columns, rowSize, headers = 12, 49, 512
	b := block{make([]byte, 0, len(t)*rowSize+headers), len(t)}
	b.data = binary.AppendUvarint(binary.AppendUvarint(b.data, columns), uint64(len(t)))

	var name [12]byte
	var flag [1]byte
	if copy(name[:], campaign); evidence {
		flag[0] = 1
	}
	b.constant("campaign", "FixedString(12)", name[:])
	b.constant("run_id", "UInt64", binary.LittleEndian.AppendUint64(nil, run))
	b.constant("evidence", "Bool", flag[:])

	seq, context, pc, size := b.column("seq", "UInt32", 4), b.column("context", "UInt32", 4), b.column("pc", "UInt32", 4), b.column("size", "UInt32", 4)
	kind, flags, depth, cpu := b.column("kind", "UInt8", 1), b.column("flags", "UInt8", 1), b.column("depth", "UInt8", 1), b.column("cpu", "UInt8", 1)
	addr := b.column("addr", "UInt64", 8)
	for i, r := range t {
		binary.LittleEndian.PutUint32(seq[4*i:], uint32(i))
		binary.LittleEndian.PutUint32(context[4*i:], uint32(r.Context))
		binary.LittleEndian.PutUint32(pc[4*i:], uint32(r.PC))
		binary.LittleEndian.PutUint32(size[4*i:], r.Size)
		binary.LittleEndian.PutUint64(addr[8*i:], uint64(r.Addr))
		kind[i], flags[i], depth[i], cpu[i] = byte(r.Kind), byte(r.Flags), r.Depth, byte(r.CPU)
	}
	return b.data
}

// A block has room for all its columns from the start, so they never move.
type block struct {
	data []byte
	rows int
}

// column adds a column of values of one width, and returns their place.
func (b *block) column(name, typ string, width int) []byte {
	for _, text := range []string{name, typ} {
		b.data = append(binary.AppendUvarint(b.data, uint64(len(text))), text...)
	}
	start := len(b.data)
	b.data = b.data[:start+b.rows*width]
	return b.data[start:]
}

func (b *block) constant(name, typ string, value []byte) {
	values := b.column(name, typ, len(value))
	for filled := copy(values, value); filled < len(values); {
		filled += copy(values[filled:], values[:filled])
	}
}
