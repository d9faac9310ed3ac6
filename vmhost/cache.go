package vmhost

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/klauspost/compress/zstd"
)

// DefaultCache is $FSRACE_CACHE, or else fsrace under the user's cache folder.
func DefaultCache() (string, error) {
	if dir := os.Getenv("FSRACE_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache folder (%w): set FSRACE_CACHE to one", err)
	}
	return filepath.Join(dir, "fsrace"), nil
}

const lockSuffix = ".lock"

// lock waits until no other process works on name.
func lock(ctx context.Context, name string, progress func(string)) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return nil, err
	}
	l := flock.New(name + lockSuffix)
	locked, err := l.TryLock()
	if err == nil && !locked {
		progress("waiting for another fsrace, which is working on " + name)
		_, err = l.TryLockContext(ctx, 100*time.Millisecond)
	}
	return func() { l.Close() }, err
}

// cached returns the value kept in the named file, and makes it first if the
// file is missing or damaged. Of several processes, one makes it.
func cached[T any](ctx context.Context, name string, progress func(string), create func() (T, error)) (T, error) {
	value, err := load[T](name)
	if err == nil {
		return value, nil
	}
	unlock, err := lock(ctx, name, progress)
	if err != nil {
		return value, err
	}
	defer unlock()
	value, err = load[T](name)
	if err == nil {
		return value, nil
	}
	value, err = create()
	if err != nil {
		return value, err
	}
	return value, store(name, value)
}

func load[T any](name string) (value T, err error) {
	file, err := os.Open(name)
	if err != nil {
		return value, err
	}
	defer file.Close()
	unpacked, err := zstd.NewReader(file)
	if err != nil {
		return value, err
	}
	defer unpacked.Close()
	return value, gob.NewDecoder(unpacked).Decode(&value)
}

func store[T any](name string, value T) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(name, renameio.WithTempDir(filepath.Dir(name)))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // it does nothing after a successful replace
	packed, err := zstd.NewWriter(file, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		return err
	}
	if err := errors.Join(gob.NewEncoder(packed).Encode(value), packed.Close()); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
