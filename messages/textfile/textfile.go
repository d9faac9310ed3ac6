// Package textfile reads the files that people type, whatever editor they used.
package textfile

import (
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSize is far more than anybody types.
const maxSize = 1 << 20

// Lines returns the lines of a file, without a byte-order mark or line ends of any kind.
func Lines(name string, r io.Reader) ([]string, error) { return LinesUpTo(name, r, maxSize) }

// LinesUpTo is Lines for a file that a program may have written, of up to a whole number of MiB.
func LinesUpTo(name string, r io.Reader, limit int) ([]string, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, int64(limit)+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(text) > limit {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB: check that it is the right file", name, limit>>20)
	}
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n"), nil
}
