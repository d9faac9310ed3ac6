package kcsan

import (
	"fmt"
	"io"

	"github.com/fsrace/fsrace/messages/textfile"
)

// A whole console log of a long test is smaller.
const maxLog = 64 << 20

// Read returns the reports in a file, of which there must be one.
func Read(name string, r io.Reader) ([]Report, error) {
	lines, err := textfile.LinesUpTo(name, r, maxLog)
	if err != nil {
		return nil, err
	}
	reports := Parse(lines)
	if len(reports) == 0 {
		return nil, fmt.Errorf("%s holds no KCSAN report: give plain text with a line such as "+
			`"BUG: KCSAN: data-race in f / g", and the two stacks after it`, name)
	}
	return reports, nil
}
