package embedded

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/storage/internal/engine"
)

// Neither server starts on files that it cannot write, so a read-only folder is served from a temporary copy.

// A copy has this file, and is deleted by its client or its server process, whichever is left to do so.
const copyMarker = "temporary"

// NeedsCopy reports whether dir can be read and not written, and has no server process that was
// started by other means.
func NeedsCopy(dir string) bool {
	readable := unix.Access(dir, unix.R_OK|unix.X_OK) == nil
	writable := unix.Access(dir, unix.W_OK) == nil
	return readable && !writable && !folder(dir).serverRuns()
}

// Copy returns a temporary folder that holds what dir does. ClickHouse's parts, which are nearly all
// of it and never change, are only linked.
func Copy(dir string) (string, error) {
	temporary, err := os.MkdirTemp("", "fsrace-")
	if err != nil {
		return "", err
	}
	temporary, err = filepath.Abs(temporary)
	if err == nil {
		err = errors.Join(folder(dir).copyTo(temporary), os.WriteFile(folder(temporary).path(copyMarker), nil, 0o600))
	}
	if err != nil {
		os.RemoveAll(temporary)
		return "", folder(dir).explain(err)
	}
	return temporary, nil
}

func (f folder) copyTo(temporary string) error {
	return filepath.WalkDir(string(f), func(name string, entry fs.DirEntry, err error) error {
		target := filepath.Join(temporary, strings.TrimPrefix(name, string(f)))
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(target, 0o700)
		case !entry.Type().IsRegular(): // ClickHouse makes its links again
			return nil
		case engine.IsPart(f.path("clickhouse"), filepath.Dir(name)):
			return os.Symlink(name, target)
		default:
			return copyFile(name, target)
		}
	})
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

func (f folder) removeIfCopy() {
	if f.has(copyMarker) {
		os.RemoveAll(string(f))
	}
}
