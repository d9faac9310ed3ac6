package vm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/fsrace/fsrace/vmhost/internal/qemu"
	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

// A State is a guest that waits for its program.
type State struct {
	RAM   shm.Pages  // the pages that are not all zeros
	Plain qemu.State // as QEMU saved it
	Fast  qemu.State // the same for the fast reset; nil if there is none
}

// A Snapshot is a booted guest. No two boots are alike, so it is kept: all runs from one snapshot repeat byte for byte.
type Snapshot struct {
	State
	Large bool
	File  qemu.StateFile    // from which QEMU loads any state
	Probe [sha256.Size]byte // the probe's trace after a plain reset
	// Varies says that a second plain reset gave another trace, so that no run can be trusted to repeat.
	Varies bool
	// HookCalls are the addresses in RAM that the plain text does without.
	HookCalls []uint32

	confirmed failures // those that this process has seen after a plain reset
}

// Boot boots a guest and takes its snapshot.
func Boot(ctx context.Context, config qemu.Config, hookCalls []uint32, limit time.Duration) (*Snapshot, error) {
	in, err := powerOn(config)
	if err != nil {
		return nil, err
	}
	defer in.close()
	err = poll(ctx, limit, func() (bool, error) {
		stopped, err := in.AwaitStop(ctx, 0)
		if stopped {
			err = KernelFailure(errors.New("it crashed"))
		}
		return in.shared.Awaits(), err
	})
	if errors.Is(err, errTimeout) {
		err = KernelFailure(err)
	}
	if err != nil {
		console, _ := in.Console()
		return nil, fmt.Errorf("the guest did not boot: %w\n%s", err, console)
	}
	snapshot := &Snapshot{Large: config.Large, HookCalls: hookCalls}
	snapshot.State, snapshot.File, err = in.save()
	if err != nil {
		return nil, err
	}
	plain, err := resume(ctx, snapshot, plainReset)
	if err != nil {
		return nil, err
	}
	defer plain.close()
	snapshot.Probe, err = plain.probe(ctx)
	if err != nil {
		return nil, err
	}
	again, err := plain.probe(ctx)
	snapshot.Varies = again != snapshot.Probe
	return snapshot, err
}

// save tries for a moment that the fast reset can use, and else settles for any.
func (in *instance) save() (state State, file qemu.StateFile, err error) {
	const tries = 20
	for try := 1; ; try++ {
		if err := errors.Join(in.Stop(), in.Save()); err != nil {
			return state, nil, err
		}
		file, err = io.ReadAll(io.NewSectionReader(in.stateFile.File, 0, math.MaxInt64))
		if err != nil {
			return state, nil, err
		}
		state.Plain = file.State()
		state.Fast, err = state.Plain.KeepingTranslations()
		if !errors.Is(err, qemu.ErrNotQuiet) || try == tries {
			state.RAM, err = shm.ReadPages(in.ram.File)
			return state, file, err
		}
		if err := in.Continue(); err != nil {
			return state, nil, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// powerOn starts an instance that has no saved state.
func powerOn(config qemu.Config) (*instance, error) {
	dir, err := os.MkdirTemp("", "fsrace-state-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	name := filepath.Join(dir, "state.qcow2")
	if err := qemu.CreateStateFile(name); err != nil {
		return nil, err
	}
	empty, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return newInstance(config, empty)
}
