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
func Lines(name string, r io.Reader) ([]string, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(text) > maxSize {
		return nil, fmt.Errorf("%s: larger than the limit of 1 MiB: check that it is the right file", name)
	}
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n"), nil
}
