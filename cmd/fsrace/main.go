// Fsrace finds concurrency bugs in Linux file systems, and makes each one happen.
//
// This package only turns flags into the options of a job in actors/jobs, and its result into text.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/storage"
)

// Exit statuses.
const (
	exitFound        = 1
	exitBadInput     = 2
	exitFailure      = 3
	exitInconclusive = 4
	exitInterrupted  = 130
)

func main() {
	storage.RunHelper()
	os.Exit(run())
}

func run() int {
	if os.Getenv("GOGC") == "" {
		// Each run leaves some 20 MB of garbage, and the collector would go through the ledger every few runs.
		debug.SetGCPercent(150)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first Ctrl-C stops gently. A second one kills, which loses nothing either.
	context.AfterFunc(ctx, stop)
	a := newApp()
	command, err := a.rootCommand().ExecuteContextC(ctx)
	switch {
	case err == nil:
		a.progress.clear()
		return a.status
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		a.progress.Note("fsrace: interrupted; the same command goes on from here")
		return exitInterrupted
	case !a.started:
		a.progress.Note(fmt.Sprintf("fsrace: %v\nsee `%s --help`", err, command.CommandPath()))
		return exitBadInput
	}
	a.progress.Note("fsrace: " + err.Error())
	if jobs.IsBadInput(err) {
		return exitBadInput
	}
	return exitFailure
}
