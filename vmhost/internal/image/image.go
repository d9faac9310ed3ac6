// Package image makes and checks file-system images with the real mkfs and fsck tools.
package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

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

// ErrRefused marks a mkfs that ran, and did not like what it was told.
var ErrRefused = errors.New("made no image")

// Make runs a mkfs command line on an empty file, and returns what it wrote.
func Make(ctx context.Context, mkfs []string, size int64) (disk shm.Disk, err error) {
	disk.Size = size
	err = withFile(disk, func(file *os.File) error {
		out, err := run(ctx, mkfs, file)
		if _, refused := errors.AsType[*exec.ExitError](err); refused && ctx.Err() == nil {
			reason, _, _ := bytes.Cut(out, []byte("\nUsage:"))
			return fmt.Errorf("`%s` %w:\n%.600s", strings.Join(mkfs, " "), ErrRefused, reason)
		} else if err != nil {
			return errors.Join(ctx.Err(), err)
		}
		disk.Pages, err = shm.ReadPages(file)
		return err
	})
	return disk, err
}

func withFile(disk shm.Disk, use func(*os.File) error) error {
	file, err := os.CreateTemp("", "fsrace-image-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := disk.Save(file); err != nil {
		return err
	}
	return use(file)
}

func run(ctx context.Context, command []string, image *os.File) ([]byte, error) {
	tool, err := Find(command[0])
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, tool, command[1:]...)
	cmd.Args = append(cmd.Args, image.Name())
	// Ctrl-C must not reach a fsck, or its trial would be stored with no verdict.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out, err := cmd.CombinedOutput()
	return bytes.TrimSpace(out), err
}
