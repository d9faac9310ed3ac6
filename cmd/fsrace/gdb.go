package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/vmhost"
)

// debug leaves the guest stopped at a collision until Ctrl-C.
func (a *app) debug(ctx context.Context, hunter actors.Hunter, guest *vmhost.Guest, collision *messages.Race) error {
	// Whoever can reach the socket rules the guest, so its folder is ours alone.
	dir, err := os.MkdirTemp("", "fsrace-gdb-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "socket")
	if err := hunter.Debug(ctx, collision, socket); err != nil {
		return err
	}
	vmlinux, _ := guest.DebugFile()
	held, arriving := collision.First, collision.Second
	a.progress.note(fmt.Sprintf("the guest is stopped: %s is about to make its %s at %s, while %s is held before its %s at %s, both of %#x\n\n  %s\n\nCtrl-C here ends the guest",
		collision.ContextName(arriving.Context), arriving.Kind(), arriving.Location(), collision.ContextName(held.Context), held.Kind(), held.Location(), held.Address,
		vmhost.Quote("gdb", vmlinux, "-ex", "target remote "+socket, "-ex", fmt.Sprint("thread ", 1+trace.CPU(arriving.Cpu).Number()%15), "-ex", "backtrace")))
	<-ctx.Done()
	return nil
}
