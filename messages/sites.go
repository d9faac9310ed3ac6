package messages

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strings"
)

// Frames returns the frames at a return address, innermost first. All but the
// last are inlined. It returns none for an address outside the kernel's code.
func (t *SiteTable) Frames(pc uint32) []*Frame {
	var frames []*Frame
	for f := range t.chain(pc) {
		line := t.FrameLine[f]
		_, accessor := slices.BinarySearch(t.Accessors, f)
		frames = append(frames, &Frame{
			Function: t.Names[t.FrameFunction[f]],
			File:     t.Names[t.LineFile[line]],
			Line:     t.LineNumber[line],
			Text:     t.LineText[line],
			Inlined:  t.FrameCaller[f] != 0,
			Accessor: accessor,
		})
	}
	return frames
}

// Function names the function that encloses a return address, after inlining.
func (t *SiteTable) Function(pc uint32) (name string) {
	for f := range t.chain(pc) {
		name = t.Names[t.FrameFunction[f]]
	}
	return name
}

func (t *SiteTable) chain(pc uint32) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		// The call that returns to pc ends at pc-1: take the last range that starts before pc.
		i, _ := slices.BinarySearch(t.RangeStart, pc)
		if i == 0 {
			return
		}
		for f := t.RangeFrame[i-1]; f != 0 && yield(f); {
			f = t.FrameCaller[f]
		}
	}
}

// Symbol returns the start of a symbol of the code. Static functions of two files
// may share a name, and then the size that the kernel prints for it decides.
func (t *SiteTable) Symbol(name string, size uint32) (start uint32, found bool) {
	for i, other := range t.SymbolName {
		if other == name && (!found || slices.Contains(t.SymbolStart[i:], t.SymbolStart[i]+size)) {
			start = t.SymbolStart[i]
			found = true
		}
	}
	return start, found
}

// Text returns the C string at an address of the read-only data, or "".
func (t *SiteTable) Text(addr uint32) string {
	offset := uint64(addr - t.RodataStart)
	if offset >= uint64(len(t.Rodata)) {
		return ""
	}
	text, _, _ := bytes.Cut(t.Rodata[offset:], []byte{0})
	return strings.ToValidUTF8(string(text), "?")
}

// Source returns the lines of a file that has instrumented code. A table of format 1 has
// only those that became code, without their indentation, and the others are then empty.
func (t *SiteTable) Source(file string) (lines []string, err error) {
	if len(t.Sources) == 0 {
		for i, number := range t.LineNumber {
			if number > 0 && t.Names[t.LineFile[i]] == file {
				lines = append(lines, make([]string, max(0, int(number)-len(lines)))...)
				lines[number-1] = t.LineText[i]
			}
		}
		return lines, nil
	}
	archive, err := zip.NewReader(bytes.NewReader(t.Sources), int64(len(t.Sources)))
	if err != nil {
		return nil, err
	}
	text, err := fs.ReadFile(archive, file)
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n"), err
}

// SourceFrame picks the frame of a stack that a reader wants to see: the first
// that is no accessor, outside the headers that implement atomics and their instrumentation.
func SourceFrame(stack []*Frame) *Frame {
	for _, frame := range stack {
		if !isPrimitive(frame.File) && !frame.Accessor {
			return frame
		}
	}
	if len(stack) == 0 {
		return &Frame{}
	}
	return stack[0]
}

// CallerFrame picks the first frame of a stack that is no helper: the first
// outside headers and the kernel's library.
func CallerFrame(stack []*Frame) *Frame {
	for _, frame := range stack {
		if !isPrimitive(frame.File) && !strings.HasSuffix(frame.File, ".h") && !strings.HasPrefix(frame.File, "lib/") {
			return frame
		}
	}
	return SourceFrame(stack)
}

// Location returns the frame's file and line.
func (f *Frame) Location() string {
	if f.GetLine() == 0 {
		return f.GetFile()
	}
	return fmt.Sprint(f.File, ":", f.Line)
}

func isPrimitive(file string) bool {
	places := []string{"arch/", "include/asm-generic/", "include/linux/atomic/", "include/linux/instrumented.h"}
	return slices.ContainsFunc(places, func(prefix string) bool { return strings.HasPrefix(file, prefix) })
}
