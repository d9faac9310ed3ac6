// Package image makes file-system images with the real mkfs tools.
package image

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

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
	pages, err := shm.ReadPages(file)
	return shm.Disk{Size: size, Pages: pages}, err
}
