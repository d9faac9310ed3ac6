package coverage

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/fsrace/fsrace/messages"
)

type sourceFile struct {
	lines     map[uint32]bool // whether a block that starts there was reached
	functions map[string]sourceFunction
}

type sourceFunction struct {
	line    uint32 // that of its first block
	reached bool
}

// WriteLcov writes the set as an lcov tracefile, with paths relative to the kernel
// tree. It has the lines on which a basic block starts, and each count is 0 or 1.
// A block of an inlined function counts for that function, and for the line that calls it.
func (s *Set) WriteLcov(w io.Writer, test string, sites *messages.SiteTable) error {
	files := s.byFile(sites)
	out := bufio.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(out, "TN:%s\nSF:%s\n", test, name)
		files[name].write(out)
		fmt.Fprintln(out, "end_of_record")
	}
	return out.Flush()
}

func (s *Set) byFile(sites *messages.SiteTable) map[string]sourceFile {
	reached := s.reached()
	files := map[string]sourceFile{}
	for _, pc := range BlockSites(sites) {
		for _, frame := range sites.Frames(pc) {
			if frame.Line == 0 {
				continue
			}
			if _, known := files[frame.File]; !known {
				files[frame.File] = sourceFile{map[uint32]bool{}, map[string]sourceFunction{}}
			}
			file := files[frame.File]
			function := file.functions[frame.Function]
			file.lines[frame.Line] = file.lines[frame.Line] || reached[pc]
			function.line = min(cmp.Or(function.line, frame.Line), frame.Line)
			function.reached = function.reached || reached[pc]
			file.functions[frame.Function] = function
		}
	}
	return files
}

func (f sourceFile) write(w io.Writer) {
	count := map[bool]int{true: 1}
	hits := 0
	names := slices.Sorted(maps.Keys(f.functions))
	for _, name := range names {
		fmt.Fprintf(w, "FN:%d,%s\n", f.functions[name].line, name)
	}
	for _, name := range names {
		fmt.Fprintf(w, "FNDA:%d,%s\n", count[f.functions[name].reached], name)
		hits += count[f.functions[name].reached]
	}
	fmt.Fprintf(w, "FNF:%d\nFNH:%d\n", len(names), hits)
	hits = 0
	for _, line := range slices.Sorted(maps.Keys(f.lines)) {
		fmt.Fprintf(w, "DA:%d,%d\n", line, count[f.lines[line]])
		hits += count[f.lines[line]]
	}
	fmt.Fprintf(w, "LF:%d\nLH:%d\n", len(f.lines), hits)
}
