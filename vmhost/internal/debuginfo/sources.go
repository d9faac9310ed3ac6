package debuginfo

import (
	"archive/zip"
	"bytes"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"
)

// packSources makes the table's archive of the files that have instrumented code.
func (b *builder) packSources() error {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	// Every build waits for this.
	w.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		return flate.NewWriter(w, flate.BestSpeed)
	})
	byName := map[string]string{} // one file may have several spellings
	for file := range b.instrumented {
		byName[b.relative(file)] = file
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		member, err := w.Create(name)
		if err != nil {
			return err
		}
		if _, err := io.WriteString(member, strings.Join(b.source(byName[name]), "\n")); err != nil {
			return err
		}
	}
	err := w.Close()
	b.table.Sources = archive.Bytes()
	return err
}
