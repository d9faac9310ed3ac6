// Package image makes file-system images with the real mkfs tools.
package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

const pageSize = 4096

// Find looks for a tool on PATH, and in the sbin folders that a user's PATH lacks.
func Find(tool string) (string, error) {
	for _, name := range []string{tool, filepath.Join("/usr/sbin", tool), filepath.Join("/sbin", tool)} {
		if found, err := exec.LookPath(name); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("%s is not installed: `fsrace doctor` says how to get it", tool)
}

// Make runs a mkfs command line on an empty file, and returns what it wrote.
func Make(ctx context.Context, mkfs []string, size int64) (shm.Disk, error) {
	tool, err := Find(mkfs[0])
	if err != nil {
		return shm.Disk{}, err
	}
	file, err := os.CreateTemp("", "fsrace-image-")
	if err != nil {
		return shm.Disk{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := file.Truncate(size); err != nil {
		return shm.Disk{}, err
	}
	cmd := exec.CommandContext(ctx, tool, mkfs[1:]...)
	cmd.Args = append(cmd.Args, file.Name())
	if out, err := cmd.CombinedOutput(); err != nil {
		return shm.Disk{}, fmt.Errorf("%s failed: %w: %s", mkfs[0], err, bytes.TrimSpace(out))
	}
	pages, err := ReadPages(file)
	return shm.Disk{Size: size, Pages: pages}, err
}

// ReadPages returns the pages of a sparse file that are not all zeros.
func ReadPages(file *os.File) (map[int64][]byte, error) {
	pages := map[int64][]byte{}
	var page, zeros [pageSize]byte
	for offset := int64(0); ; offset += pageSize {
		data, err := file.Seek(offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return pages, nil
		} else if err != nil {
			return nil, err
		}
		offset, page = data&^(pageSize-1), zeros
		if _, err := file.ReadAt(page[:], offset); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if page != zeros {
			pages[offset/pageSize] = bytes.Clone(page[:])
		}
	}
}
