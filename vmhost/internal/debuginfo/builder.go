package debuginfo

import (
	"cmp"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
)

// A builder fills a site table, storing each name, line and frame once.
type builder struct {
	table     *messages.SiteTable
	sourceDir string
	sources   map[string][]string
	names     map[string]uint32
	lines     map[line]uint32
	frames    map[frame]uint32
	structs   map[structKey]uint32
	ranges    []codeRange

	instrumented map[string]bool // the files of which some code is
}

type line struct {
	file   string
	number int
}

type frame struct{ function, line, caller uint32 }

type codeRange struct{ start, frame uint32 }

func newBuilder(sourceDir string) *builder {
	b := &builder{
		table: &messages.SiteTable{Structs: []*messages.Struct{{}}}, structs: map[structKey]uint32{},
		sourceDir: sourceDir, sources: map[string][]string{}, instrumented: map[string]bool{},
		names: map[string]uint32{}, lines: map[line]uint32{}, frames: map[frame]uint32{},
	}
	b.frame("", "", 0, 0) // frame 0 stands for none
	return b
}

// intern returns the number of key, and calls add if the key is new.
func intern[K comparable](numbers map[K]uint32, key K, add func()) uint32 {
	number, known := numbers[key]
	if !known {
		number = uint32(len(numbers))
		numbers[key] = number
		add()
	}
	return number
}

func (b *builder) name(name string) uint32 {
	return intern(b.names, name, func() { b.table.Names = append(b.table.Names, name) })
}

func (b *builder) line(file string, number int) uint32 {
	return intern(b.lines, line{file, number}, func() {
		t := b.table
		t.LineFile = append(t.LineFile, b.name(b.relative(file)))
		t.LineNumber = append(t.LineNumber, uint32(number))
		t.LineText = append(t.LineText, b.text(file, number))
	})
}

func (b *builder) frame(function, file string, number int, caller uint32) uint32 {
	f := frame{b.name(function), b.line(file, number), caller}
	return intern(b.frames, f, func() {
		t := b.table
		t.FrameFunction = append(t.FrameFunction, f.function)
		t.FrameLine = append(t.FrameLine, f.line)
		t.FrameCaller = append(t.FrameCaller, f.caller)
	})
}

// relative names a file from the top of the tree, or of the objects beside it.
func (b *builder) relative(file string) string {
	rest, inside := strings.CutPrefix(filepath.Clean(file), filepath.Dir(b.sourceDir)+"/")
	if _, name, ok := strings.Cut(rest, "/"); inside && ok {
		return name
	}
	return file
}

func (b *builder) source(file string) []string {
	lines, read := b.sources[file]
	if !read {
		text, _ := os.ReadFile(file) // a file that is gone has no text to show
		lines = strings.Split(strings.ToValidUTF8(string(text), "?"), "\n")
		b.sources[file] = lines
	}
	return lines
}

func (b *builder) text(file string, number int) string {
	lines := b.source(file)
	if number < 1 || number > len(lines) {
		return ""
	}
	return squeeze(lines[number-1])
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

func (b *builder) addRange(start uint64, frame uint32) {
	b.ranges = append(b.ranges, codeRange{uint32(start), frame})
}

func section(file *elf.File, name string) (start uint32, data []byte, err error) {
	found := file.Section(name)
	if found == nil {
		return 0, nil, fmt.Errorf("the kernel has no %s section", name)
	}
	data, err = found.Data()
	return uint32(found.Addr), data, err
}

func (b *builder) addSections(file *elf.File) (err error) {
	t := b.table
	t.RodataStart, t.Rodata, err = section(file, ".rodata")
	if err != nil {
		return err
	}
	t.CodeStart, t.Code, err = section(file, ".text")
	return err
}

func (b *builder) finish() *messages.SiteTable {
	// Where one function ends and the next starts, the start must come last.
	slices.SortFunc(b.ranges, func(x, y codeRange) int {
		return cmp.Or(cmp.Compare(x.start, y.start), cmp.Compare(x.frame, y.frame))
	})
	t := b.table
	slices.SortFunc(t.Globals, func(x, y *messages.Member) int { return cmp.Compare(x.Offset, y.Offset) })
	for i, r := range b.ranges {
		superseded := i+1 < len(b.ranges) && b.ranges[i+1].start == r.start
		continues := len(t.RangeFrame) > 0 && t.RangeFrame[len(t.RangeFrame)-1] == r.frame
		if !superseded && !continues {
			t.RangeStart = append(t.RangeStart, r.start)
			t.RangeFrame = append(t.RangeFrame, r.frame)
		}
	}
	placeStores(t)
	markAccessors(t)
	return t
}
