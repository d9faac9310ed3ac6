package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"

	"github.com/fsrace/fsrace/messages"
)

// A structKey tells a struct from all others, and is the same in every unit.
type structKey struct {
	file               string
	name               string
	line, column, size int64
}

// A typeReader follows the types of one unit. It follows no pointer, which
// dwarf.Data.Type would, through most of the kernel's types and for every unit.
type typeReader struct {
	*builder
	data *dwarf.Data
	unit *unit
	err  error // the first that it met
}

func (b *builder) addTypes(data *dwarf.Data, u *unit) error {
	if u.lines == nil {
		return nil
	}
	r := typeReader{builder: b, data: data, unit: u}
	for _, entry := range u.data {
		if entry.Tag == dwarf.TagStructType {
			r.structOf(entry)
		} else {
			r.addGlobal(entry)
		}
	}
	return r.err
}

// address returns the place of a variable that has a fixed one in the kernel's image.
// gcc writes it out, and clang gives its index in the unit's table.
func (u *unit) address(entry *dwarf.Entry) (addr uint64, fixed bool) {
	const opAddr, opAddrx, size = 0x03, 0xa1, 8
	location := attribute[[]byte](entry, dwarf.AttrLocation)
	switch {
	case entry.Tag != dwarf.TagVariable || len(location) == 0:
	case location[0] == opAddr && len(location) == 1+size:
		addr = binary.LittleEndian.Uint64(location[1:])
	case location[0] == opAddrx:
		if index, n := binary.Uvarint(location[1:]); 1+n == len(location) && index < uint64(len(u.addresses)/size) {
			addr = binary.LittleEndian.Uint64(u.addresses[index*size:])
		}
	}
	return addr, addr >= kernelImage
}

func (r *typeReader) addGlobal(entry *dwarf.Entry) {
	addr, _ := r.unit.address(entry)
	if declared := attribute[dwarf.Offset](entry, dwarf.AttrSpecification); declared != 0 {
		entry, _ = r.entry(declared)
	}
	if global := r.member(entry); global.Name != "" && global.Size > 0 && addr >= r.firstVariable() {
		global.Offset = uint32(addr)
		r.table.Globals = append(r.table.Globals, global)
	}
}

// firstVariable is where the constants end, on which nothing can race.
func (r *typeReader) firstVariable() uint64 {
	return kernelImage | (uint64(r.table.RodataStart) + uint64(len(r.table.Rodata)))
}

func (r *typeReader) entry(offset dwarf.Offset) (*dwarf.Entry, *dwarf.Reader) {
	reader := r.data.Reader()
	reader.Seek(offset)
	return r.next(reader), reader
}

// next returns an empty entry at the end of a list, and after an error.
func (r *typeReader) next(reader *dwarf.Reader) *dwarf.Entry {
	entry, err := reader.Next()
	r.err = cmp.Or(r.err, err)
	return cmp.Or(entry, &dwarf.Entry{})
}

func (r *typeReader) children(parent *dwarf.Entry, tag dwarf.Tag) (children []*dwarf.Entry) {
	if !parent.Children {
		return nil
	}
	_, reader := r.entry(parent.Offset)
	for child := r.next(reader); child.Tag != 0; child = r.next(reader) {
		reader.SkipChildren()
		if child.Tag == tag {
			children = append(children, child)
		}
	}
	return children
}

// structOf returns the number of a struct or union, and adds it if it is new.
func (r *typeReader) structOf(entry *dwarf.Entry) uint32 {
	key := structKey{
		r.unit.file(attribute[int64](entry, dwarf.AttrDeclFile)), attribute[string](entry, dwarf.AttrName),
		attribute[int64](entry, dwarf.AttrDeclLine), attribute[int64](entry, dwarf.AttrDeclColumn),
		attribute[int64](entry, dwarf.AttrByteSize),
	}
	if number, known := r.structs[key]; known || key.size == 0 {
		return number
	}
	s := &messages.Struct{Name: key.name, Size: uint32(key.size)}
	for _, child := range r.children(entry, dwarf.TagMember) {
		member := r.member(child)
		if d := member.Declaration; d != nil && d.Comment == "" {
			d.Comment = kernelDoc(r.source(key.file), int(key.line), member.Name)
		}
		s.Members = append(s.Members, member)
	}
	r.structs[key] = uint32(len(r.table.Structs))
	r.table.Structs = append(r.table.Structs, s)
	return r.structs[key]
}

func (r *typeReader) member(entry *dwarf.Entry) *messages.Member {
	m := &messages.Member{
		Name:   attribute[string](entry, dwarf.AttrName),
		Offset: uint32(attribute[int64](entry, dwarf.AttrDataMemberLoc)),
	}
	r.shape(m, entry)
	if bits := uint32(attribute[int64](entry, dwarf.AttrBitSize)); bits > 0 {
		first := uint32(attribute[int64](entry, dwarf.AttrDataBitOffset))
		// clang keeps to DWARF 2, which counts from the far end of the unit of storage.
		if fromEnd, old := entry.Val(dwarf.AttrBitOffset).(int64); old {
			first = 8*(m.Offset+uint32(attribute[int64](entry, dwarf.AttrByteSize))) - uint32(fromEnd) - bits
		}
		m.BitField = true
		m.Offset = first / 8
		m.Size = (first%8 + bits + 7) / 8
	}
	if m.Name != "" {
		file := r.unit.file(attribute[int64](entry, dwarf.AttrDeclFile))
		line := int(attribute[int64](entry, dwarf.AttrDeclLine))
		m.Declaration = &messages.Declaration{File: r.relative(file), Line: uint32(line)}
		m.Declaration.Text, m.Declaration.Comment = declared(r.source(file), line)
	}
	return m
}

// shape sets the size, stride and type of a member from the type of an entry.
func (r *typeReader) shape(m *messages.Member, of *dwarf.Entry) {
	offset := attribute[dwarf.Offset](of, dwarf.AttrType)
	if offset == 0 {
		return
	}
	switch entry, _ := r.entry(offset); entry.Tag {
	case dwarf.TagTypedef, dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagRestrictType:
		r.shape(m, entry)
	case dwarf.TagArrayType:
		r.shape(m, entry)
		m.Stride = cmp.Or(m.Stride, m.Size)
		for _, dimension := range r.children(entry, dwarf.TagSubrangeType) {
			m.Size *= elements(dimension)
		}
	case dwarf.TagStructType, dwarf.TagUnionType:
		m.Type = r.structOf(entry)
		m.Size = r.table.Structs[m.Type].Size
	case dwarf.TagPointerType:
		m.Size = 8
	default:
		m.Size = uint32(attribute[int64](entry, dwarf.AttrByteSize))
	}
}

func elements(dimension *dwarf.Entry) uint32 {
	if last, bounded := dimension.Val(dwarf.AttrUpperBound).(int64); bounded {
		return uint32(last + 1)
	}
	return uint32(attribute[int64](dimension, dwarf.AttrCount))
}
