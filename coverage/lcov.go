package coverage

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
)

// WriteLcov writes an lcov tracefile, with paths relative to the kernel tree. Each count is 0 or 1.
func (l Lines) WriteLcov(w io.Writer, test string) error {
	out := bufio.NewWriter(w)
	for _, file := range slices.Sorted(maps.Keys(l)) {
		fmt.Fprintf(out, "TN:%s\nSF:%s\n", test, file)
		writeFunctions(out, l.Functions(file))
		writeLines(out, l[file])
		fmt.Fprintln(out, "end_of_record")
	}
	return out.Flush()
}

func writeFunctions(w io.Writer, functions []Function) {
	for _, f := range functions {
		fmt.Fprintf(w, "FN:%d,%s\n", f.First, f.Name)
	}
	hits := 0
	for _, f := range functions {
		fmt.Fprintf(w, "FNDA:%d,%s\n", min(f.Ran, 1), f.Name)
		hits += min(f.Ran, 1)
	}
	fmt.Fprintf(w, "FNF:%d\nFNH:%d\n", len(functions), hits)
}

func writeLines(w io.Writer, lines map[uint32]*Line) {
	hits := 0
	for _, number := range slices.Sorted(maps.Keys(lines)) {
		count := 0
		if lines[number].Ran() {
			count = 1
		}
		fmt.Fprintf(w, "DA:%d,%d\n", number, count)
		hits += count
	}
	fmt.Fprintf(w, "LF:%d\nLH:%d\n", len(lines), hits)
}
