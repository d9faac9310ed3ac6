package runner

import (
	"context"
	"fmt"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
)

// A Session is one VM that is used directly, with no bus. It stores nothing.
type Session struct {
	VM     *vmhost.VM
	Kernel *index.Kernel
}

// Start starts a guest on a file system.
func Start(ctx context.Context, guest *vmhost.Guest, fs vmhost.FileSystem) (*Session, error) {
	sites, err := guest.Sites()
	if err != nil {
		return nil, err
	}
	machine, err := guest.Machine(ctx, fs)
	if err != nil {
		return nil, err
	}
	vm, err := machine.Start(ctx)
	if err != nil {
		return nil, err
	}
	return &Session{vm, index.NewKernel(fs.Name, sites)}, nil
}

// Close ends the VM.
func (s *Session) Close() { s.VM.Close() }

// Run makes one run, and indexes it.
func (s *Session) Run(ctx context.Context, request *messages.RunRequested) (*index.Run, error) {
	finished, t, err := Run(ctx, s.VM, request)
	if err != nil {
		return nil, err
	}
	return Index(s.Kernel, finished, t), nil
}

// Seek lends use a verdict.Runner, and returns the error that stopped that, if any did.
// Progress gets what is being done, with the number of each run.
func (s *Session) Seek(ctx context.Context, doing string, progress func(string), use func(verdict.Runner)) (err error) {
	runs := 0
	use(func(request *messages.RunRequested) *messages.Sighting {
		if err != nil {
			return nil
		}
		runs++
		progress(fmt.Sprintf("%s: run %d", doing, runs))
		var run *index.Run
		run, err = s.Run(ctx, request)
		if err != nil {
			return nil
		}
		return analysis.Seek(run, request.Quarry)
	})
	return err
}

// Debug repeats a collision of this session's, and stops the guest as the second side comes to its
// access. QEMU then waits for gdb on a Unix socket, and the session can make no more runs.
func (s *Session) Debug(ctx context.Context, collision *messages.Race, socket string) error {
	request := &messages.RunRequested{Program: collision.Program, Schedule: collision.Schedule}
	instructions, _, err := instructionsOf(s.VM, request)
	if err != nil {
		return err
	}
	result, err := s.VM.Observe(ctx, instructions, collision.Schedule)
	if err != nil {
		return err
	}
	return s.VM.Debug(ctx, instructions, collision.Schedule, result, collision.Second.Seq, socket)
}
