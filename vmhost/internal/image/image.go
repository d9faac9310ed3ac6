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

	"github.com/fsrace/fsrace/messages"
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

// Make runs a mkfs command line on the empty files of a blank image, and returns what it wrote.
// The file system takes up some bytes of the first disk.
func Make(ctx context.Context, mkfs []string, size int64, blank shm.Disk) (made shm.Disk, err error) {
	made = blank
	err = withFiles(blank, func(files files) error {
		if err := files[0].Truncate(size); err != nil {
			return err
		}
		out, err := files.format(ctx, mkfs)
		if _, refused := errors.AsType[*exec.ExitError](err); refused && ctx.Err() == nil {
			reason, _, _ := bytes.Cut(out, []byte("\nUsage:"))
			return fmt.Errorf("`%s` %w:\n%.600s", strings.Join(mkfs, " "), ErrRefused, reason)
		} else if err != nil {
			return errors.Join(ctx.Err(), err)
		}
		return made.Load(files)
	})
	return made, err
}

// files hold the disks of an image for a tool. They are in memory, since a tool may sync them.
type files []*os.File

func withFiles(disk shm.Disk, use func(files) error) (err error) {
	all := make(files, 1+len(disk.More))
	for i := range all {
		if all[i], err = shm.NewFile("disk"); err != nil {
			return err
		}
		defer all[i].Close()
	}
	if err := disk.Save(all); err != nil {
		return err
	}
	return use(all)
}

// run gives a tool the first disk as its last argument, and the others in place of their names in the guest.
// Its output has those names, and IMAGE for the first.
func (f files) run(ctx context.Context, command ...string) ([]byte, error) {
	tool, err := Find(command[0])
	if err != nil {
		return nil, err
	}
	var toHost []string
	toGuest := []string{inherited(0), "IMAGE"}
	for i := range f[1:] {
		toHost = append(toHost, messages.MoreDisk(i), inherited(1+i))
		toGuest = append(toGuest, inherited(1+i), messages.MoreDisk(i))
	}
	cmd := exec.CommandContext(ctx, tool)
	cmd.ExtraFiles = f
	for _, argument := range command[1:] {
		cmd.Args = append(cmd.Args, strings.NewReplacer(toHost...).Replace(argument))
	}
	cmd.Args = append(cmd.Args, inherited(0))
	// Ctrl-C must not reach a fsck, or its trial would be stored with no verdict.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out, err := cmd.CombinedOutput()
	return []byte(strings.NewReplacer(toGuest...).Replace(strings.TrimSpace(string(out)))), err
}

// inherited returns the path by which a command opens one of its ExtraFiles.
func inherited(i int) string { return fmt.Sprint("/proc/self/fd/", 3+i) }
