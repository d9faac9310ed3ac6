package db

import (
	"encoding/binary"
)

// nativeBlock lays traces out in ClickHouse's Native format, with a row for each: the numbers of
// columns and of rows, and then each column's name, type and values. The driver's batches
// grow each column a value at a time, which was half of all that a campaign allocated.
func nativeBlock(campaign string, batch uint64, traces []Trace) []byte {
	const columns, headers, rowSize = 12, 512, 12 + 8 + 8 + 1 + 8*8
	size := headers
	b := block{}
	for _, t := range traces {
		size += rowSize + len(t.Records.Bytes())
		b.records += len(t.Records)
		b.ends = binary.LittleEndian.AppendUint64(b.ends, uint64(b.records))
	}
	b.data = binary.AppendUvarint(append(make([]byte, 0, size), columns), uint64(len(traces)))

	campaigns := b.column("campaign", "FixedString(12)", 12*len(traces))
	batches := b.column("batch", "UInt64", 8*len(traces))
	runs := b.column("run_id", "UInt64", 8*len(traces))
	evidence := b.column("evidence", "Bool", len(traces))
	for i, t := range traces {
		copy(campaigns[12*i:][:12], campaign)
		binary.LittleEndian.PutUint64(batches[8*i:], batch)
		binary.LittleEndian.PutUint64(runs[8*i:], t.Run)
		if t.Evidence {
			evidence[i] = 1
		}
	}
	b.addRecords(traces)
	return b.data
}

// A block has room for all its columns from the start, so they never move.
type block struct {
	data    []byte
	records int
	ends    []byte // how many records there are up to the end of each row
}

func (b *block) addRecords(traces []Trace) {
	context := b.array("contexts", "UInt32", 4)
	pc := b.array("pcs", "UInt32", 4)
	size := b.array("sizes", "UInt32", 4)
	kind := b.array("kinds", "UInt8", 1)
	flags := b.array("flag_sets", "UInt8", 1)
	depth := b.array("depths", "UInt8", 1)
	cpu := b.array("cpus", "UInt8", 1)
	addr := b.array("addrs", "UInt64", 8)
	i := 0
	for _, t := range traces {
		for seq := range t.Records {
			r := &t.Records[seq]
			binary.LittleEndian.PutUint32(context[4*i:], uint32(r.Context))
			binary.LittleEndian.PutUint32(pc[4*i:], uint32(r.PC))
			binary.LittleEndian.PutUint32(size[4*i:], r.Size)
			binary.LittleEndian.PutUint64(addr[8*i:], uint64(r.Addr))
			kind[i] = byte(r.Kind)
			flags[i] = byte(r.Flags)
			depth[i] = r.Depth
			cpu[i] = byte(r.CPU)
			i++
		}
	}
}

// column adds a column, and returns the place of its values.
func (b *block) column(name, typ string, size int) []byte {
	for _, text := range []string{name, typ} {
		b.data = append(binary.AppendUvarint(b.data, uint64(len(text))), text...)
	}
	start := len(b.data)
	b.data = b.data[:start+size]
	return b.data[start:]
}

// array adds a column with an element for each record. Those come after the ends of the rows.
func (b *block) array(name, element string, width int) []byte {
	values := b.column(name, "Array("+element+")", len(b.ends)+b.records*width)
	return values[copy(values, b.ends):]
}
