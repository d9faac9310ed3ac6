package vmhost

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/fsrace/fsrace/vmhost/internal/shm"
	"github.com/fsrace/fsrace/vmhost/internal/vm"
	"github.com/fsrace/fsrace/vmhost/internal/workload"
)

// A Workload is a command of the user's own, which the call workload() runs.
type Workload = workload.Workload

func (h Host) workloadFile(hash string) string { return h.find(workloadName(hash)) }

// WithWorkload returns a file system whose guest holds a copy of a workload. It gets the
// variables of xfstests, and a copy is cached so that races replay without its files.
func (h Host) WithWorkload(ctx context.Context, fs FileSystem, w Workload) (FileSystem, error) {
	mountOptions := ""
	if fs.MountOptions != "" {
		mountOptions = "-o " + fs.MountOptions
	}
	mkfsOptions := slices.Clone(fs.Mkfs[min(1, len(fs.Mkfs)):])
	if w.Harness != nil {
		// Tests read what mkfs prints, and need room.
		mkfsOptions = slices.DeleteFunc(mkfsOptions, func(option string) bool { return option == "-q" })
		if len(fs.Mkfs) > 0 {
			fs.Size = shm.MaxDisk
		}
	}
	w.Environment = slices.Concat([]string{
		"FSTYP=" + fs.Name, "TEST_DEV=/dev/fsrace", "TEST_DIR=/mnt", "SCRATCH_DEV=/dev/fsrace-scratch",
		"SCRATCH_MNT=" + workload.ScratchMount,
		"MKFS_OPTIONS=" + Quote(mkfsOptions...), "MOUNT_OPTIONS=" + mountOptions,
	}, w.Environment)
	archive, err := w.Pack(ctx)
	if err != nil {
		return fs, err
	}
	fs.Command = w.Command
	return h.withArchive(ctx, fs, archive)
}

func (h Host) withArchive(ctx context.Context, fs FileSystem, archive []byte) (FileSystem, error) {
	fs.Workload = hashOf(archive)
	_, err := cached(ctx, h.workloadFile(fs.Workload), h.Progress, func() ([]byte, error) { return archive, nil })
	return fs, err
}

func (h Host) loadWorkload(hash string) ([]byte, error) {
	archive, err := load[[]byte](h.workloadFile(hash))
	if err != nil {
		return nil, fmt.Errorf("workload %.12s is not in %s: give its command to `fsrace exec` again", hash, h.Cache)
	}
	return archive, nil
}

// initrdWith writes a temporary file that has the executor and then a workload. The kernel unpacks both.
func (g *Guest) initrdWith(hash string) (name string, err error) {
	archive, err := g.host.loadWorkload(hash)
	if err != nil {
		return "", err
	}
	executor, err := os.ReadFile(g.file(initrdPart))
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(g.file(""), "initrd-")
	if err != nil {
		return "", err
	}
	_, err = file.Write(slices.Concat(executor, archive))
	return file.Name(), errors.Join(err, file.Close())
}

// runWindow runs a window of a workload. Any window can be had by running from the start, so it is only
// to save time that an execution which goes on is parked, for whichever VM is asked for its next.
func (v *VM) runWindow(ctx context.Context, job vm.Job) (Result, error) {
	if len(job.Schedule.GetHolds()) > 0 {
		return v.vm.Run(ctx, job)
	}
	runner := v.machine.parked.Swap(nil)
	if runner == nil || !runner.Resumes(job) {
		runner.Close()
		runner = v.vm
	}
	result, err := runner.Run(ctx, job)
	switch goesOn := err == nil && result.Window.GetContinues(); {
	case goesOn && runner == v.vm:
		fresh, err := vm.Start(ctx, v.machine.snapshot)
		if err != nil {
			return result, err
		}
		v.vm = fresh
		fallthrough
	case goesOn:
		v.machine.parked.Swap(runner).Close()
	case runner != v.vm:
		runner.Close()
	}
	return result, err
}
