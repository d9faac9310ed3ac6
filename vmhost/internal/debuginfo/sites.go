// Package debuginfo turns a kernel's ELF and DWARF into a site table.
package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"

	"github.com/fsrace/fsrace/messages"
)

// Read builds the site table of vmlinux, which was compiled from sourceDir.
func Read(vmlinux, sourceDir string) (*messages.SiteTable, error) {
	file, err := elf.Open(vmlinux)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := file.DWARF()
	if err != nil {
		return nil, fmt.Errorf("%s has no debug information: it needs CONFIG_DEBUG_INFO_DWARF5=y: %w", vmlinux, err)
	}
	b := newBuilder(sourceDir)
	if err := b.addSections(file); err != nil {
		return nil, err
	}
	if err := b.addSymbols(file); err != nil {
		return nil, err
	}
	_, addresses, _ := section(file, ".debug_addr") // which only clang makes
	for reader := data.Reader(); ; {
		u, err := readUnit(data, reader, addresses)
		if u == nil || err != nil {
			return b.finish(), errors.Join(err, b.packSources())
		}
		if err := errors.Join(b.addUnit(u), b.addTypes(data, u)); err != nil {
			return nil, err
		}
	}
}

// A scope is the code of a function, or of one inlined call within it.
type scope struct {
	function dwarf.Offset // the entry that names it
	ranges   [][2]uint64
	callFile int64
	callLine int64
	inlined  []*scope
}

// A unit is what matters of one compilation unit.
type unit struct {
	lines        *dwarf.LineReader
	functions    []*scope
	instrumented bool
	addresses    []byte
	data         []*dwarf.Entry // its variables, and if it is instrumented its structs
	names        map[dwarf.Offset]string
	origins      map[dwarf.Offset]dwarf.Offset
}

func attribute[T any](entry *dwarf.Entry, name dwarf.Attr) T {
	value, _ := entry.Val(name).(T)
	return value
}

// readUnit returns nil after the last unit.
func readUnit(data *dwarf.Data, reader *dwarf.Reader, addresses []byte) (*unit, error) {
	top, err := reader.Next()
	if top == nil || err != nil {
		return nil, err
	}
	u := &unit{names: map[dwarf.Offset]string{}, origins: map[dwarf.Offset]dwarf.Offset{}}
	u.addresses = addresses[min(int(attribute[int64](top, dwarf.AttrAddrBase)), len(addresses)):]
	u.instrumented = strings.Contains(attribute[string](top, dwarf.AttrProducer), "-fsanitize=thread")
	u.lines, err = data.LineReader(top)
	if err != nil || !top.Children {
		return u, err
	}
	return u, u.readScopes(data, reader, nil)
}

// readScopes reads a list of siblings, which lie within parent.
func (u *unit) readScopes(data *dwarf.Data, reader *dwarf.Reader, parent *scope) error {
	for {
		entry, err := reader.Next()
		if err != nil || entry == nil || entry.Tag == 0 {
			return err
		}
		within := parent
		switch entry.Tag {
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
			within, err = u.addScope(data, entry, parent)
			if err != nil {
				return err
			}
		case dwarf.TagLexDwarfBlock:
		default:
			if _, fixed := u.address(entry); fixed || entry.Tag == dwarf.TagStructType && u.instrumented {
				u.data = append(u.data, entry)
			}
			reader.SkipChildren()
			continue
		}
		if entry.Children {
			if err := u.readScopes(data, reader, within); err != nil {
				return err
			}
		}
	}
}

func (u *unit) addScope(data *dwarf.Data, entry *dwarf.Entry, parent *scope) (*scope, error) {
	if name := attribute[string](entry, dwarf.AttrName); name != "" {
		u.names[entry.Offset] = name
	} else {
		u.origins[entry.Offset] = attribute[dwarf.Offset](entry, dwarf.AttrAbstractOrigin)
	}
	ranges, err := data.Ranges(entry)
	s := &scope{
		function: entry.Offset, ranges: ranges,
		callFile: attribute[int64](entry, dwarf.AttrCallFile), callLine: attribute[int64](entry, dwarf.AttrCallLine),
	}
	if entry.Tag == dwarf.TagSubprogram {
		u.functions = append(u.functions, s)
	} else if parent != nil {
		parent.inlined = append(parent.inlined, s)
	}
	return s, err
}

// name follows clones such as f.isra.0 and f.part.0 back to the source's f.
func (u *unit) name(function dwarf.Offset) string {
	for u.names[function] == "" && u.origins[function] != 0 {
		function = u.origins[function]
	}
	return u.names[function]
}

// rows returns the unit's line table, by address.
func (u *unit) rows() ([]dwarf.LineEntry, error) {
	var rows []dwarf.LineEntry
	for {
		var row dwarf.LineEntry
		if err := u.lines.Next(&row); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if !row.EndSequence && row.File != nil {
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b dwarf.LineEntry) int { return cmp.Compare(a.Address, b.Address) })
	return rows, nil
}

func (b *builder) addUnit(u *unit) error {
	if u.lines == nil {
		return nil
	}
	rows, err := u.rows()
	if err != nil {
		return err
	}
	for _, function := range u.functions {
		for _, r := range function.ranges {
			// The linker leaves code that it discarded at address 0.
			if r[0] >= kernelImage {
				b.addCode(u, rows, function, r)
			}
		}
	}
	return nil
}

const kernelImage = 0xffffffff80000000

// addCode gives each line-table row in a range of a function its frames.
func (b *builder) addCode(u *unit, rows []dwarf.LineEntry, function *scope, code [2]uint64) {
	frame := func(s *scope, file string, line int, caller uint32) uint32 {
		if u.instrumented && file != "" {
			b.instrumented[file] = true
		}
		return b.frame(u.name(s.function), file, line, caller)
	}
	first := sort.Search(len(rows), func(i int) bool { return rows[i].Address >= code[0] })
	for i := first; i < len(rows) && rows[i].Address < code[1]; i++ {
		row := rows[i]
		// Of the rows at one address, the last describes the instruction.
		if i+1 < len(rows) && rows[i+1].Address == row.Address {
			continue
		}
		within := function
		caller := uint32(0)
		for inner := within.inlinedAt(row.Address); inner != nil; inner = within.inlinedAt(row.Address) {
			caller = frame(within, u.file(inner.callFile), int(inner.callLine), caller)
			within = inner
		}
		b.addRange(row.Address, frame(within, row.File.Name, row.Line, caller))
	}
	b.addRange(code[1], 0)
}

func (s *scope) inlinedAt(pc uint64) *scope {
	for _, inner := range s.inlined {
		if slices.ContainsFunc(inner.ranges, func(r [2]uint64) bool { return r[0] <= pc && pc < r[1] }) {
			return inner
		}
	}
	return nil
}

func (u *unit) file(index int64) string {
	if files := u.lines.Files(); index < int64(len(files)) && files[index] != nil {
		return files[index].Name
	}
	return ""
}
