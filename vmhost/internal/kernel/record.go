package kernel

import (
	"bytes"
	"encoding/gob"
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// keep writes down what saves work in a later build.
func keep[T any](name string, value T) error {
	var encoded bytes.Buffer
	if err := errors.Join(gob.NewEncoder(&encoded).Encode(value), os.MkdirAll(filepath.Dir(name), 0o755)); err != nil {
		return err
	}
	return renameio.WriteFile(name, encoded.Bytes(), 0o644)
}

// recall returns the zero value for a record that is missing or damaged, and the work is then done again.
func recall[T any](name string) (value T) {
	encoded, _ := os.ReadFile(name)
	var whole T
	if gob.NewDecoder(bytes.NewReader(encoded)).Decode(&whole) == nil {
		return whole
	}
	return value
}
