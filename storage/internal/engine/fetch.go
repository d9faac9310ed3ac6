// Package engine gets ClickHouse's embedded engine, libchdb, and runs it as a
// server on loopback.
package engine

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// ClickHouse publishes the library as an npm package. The server in serve.go
// leans on the internals of this version, so run the tests before changing it.
const (
	version       = "26.7.3-stable.1"
	npmPackage    = "@chdb/lib-linux-x64-gnu@" + version
	libraryName   = "libchdb.so"
	librarySHA256 = "36ad4e999882821ef13cf2d0f52c93f48e6ee1b4498b35a201c23ce4b8d15bf5"
)

// Library returns where the library is kept in a cache folder, and whether it is there.
func Library(cache string) (name string, present bool) {
	name = filepath.Join(cache, "clickhouse-"+version, libraryName)
	_, err := os.Stat(name)
	return name, err == nil
}

// Fetch puts the library in the cache, unless it is there or another process is at it.
func Fetch(ctx context.Context, cache string, progress func(string)) (string, error) {
	library, present := Library(cache)
	if present {
		return library, nil
	}
	if _, err := exec.LookPath("npm"); err != nil {
		return "", errors.New("this machine lacks npm, which fetches the ClickHouse engine: " +
			"`fsrace doctor` says what to install")
	}
	progress("getting the ClickHouse engine (180 MB, about a minute)")
	dir := filepath.Dir(library)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, present := Library(cache); present {
		return library, nil
	}
	if err := download(ctx, library); err != nil {
		return "", errors.Join(ctx.Err(), fmt.Errorf("cannot get the ClickHouse engine: %w\n"+
			"check that `npm view %s` works, or copy its %s to %s", err, npmPackage, libraryName, dir))
	}
	return library, nil
}

// download goes through npm, which knows the user's registry, proxy and credentials.
func download(ctx context.Context, library string) error {
	scratch := library + ".partial"
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	npm := exec.CommandContext(ctx, "npm", "pack", "--loglevel=error", "--ignore-scripts", npmPackage)
	npm.Dir = scratch
	if out, err := npm.CombinedOutput(); err != nil {
		return fmt.Errorf("npm pack: %w: %s", err, bytes.TrimSpace(out))
	}
	archives, _ := filepath.Glob(filepath.Join(scratch, "*.tgz"))
	if len(archives) != 1 {
		return errors.New("npm pack left no archive")
	}
	unpacked := filepath.Join(scratch, libraryName)
	if err := extract(archives[0], unpacked); err != nil {
		return err
	}
	return os.Rename(unpacked, library)
}

func extract(archive, to string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	entries := tar.NewReader(unzipped)
	for {
		entry, err := entries.Next()
		if err != nil {
			return fmt.Errorf("no %s in the package: %w", libraryName, err)
		}
		if path.Base(entry.Name) == libraryName {
			return writeVerified(to, entries)
		}
	}
}

func writeVerified(name string, content io.Reader) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, sum), content)
	if got := fmt.Sprintf("%x", sum.Sum(nil)); err == nil && got != librarySHA256 {
		err = fmt.Errorf("its SHA-256 is %s, and should be %s", got, librarySHA256)
	}
	return errors.Join(err, file.Sync(), file.Close())
}
