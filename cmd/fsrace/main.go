// Fsrace finds data races in Linux file systems, and confirms them by making
// the two accesses collide.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// Exit statuses.
const (
	exitRace         = 1
	exitBadInput     = 2
	exitFailure      = 3
	exitInconclusive = 4
	exitInterrupted  = 130
)

const defaultWorkdir = "fsrace-work"

func main() {
	storage.RunHelper()
	os.Exit(run())
}

// Each run leaves some 20 MB of garbage, and the collector would go through the ledger every
// few runs. It counts this as live, and so waits longer. Untouched, it takes no memory itself.
var ballast = make([]byte, 128<<20)

func run() int {
	defer runtime.KeepAlive(ballast)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first Ctrl-C stops gently. A second one kills, which loses nothing either.
	context.AfterFunc(ctx, stop)
	a := &app{progress: newProgress(os.Stderr)}
	command, err := a.rootCommand().ExecuteContextC(ctx)
	a.progress.clear()
	switch {
	case err == nil:
		return a.verdict
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		fmt.Fprintln(os.Stderr, "fsrace: interrupted; the same command goes on from here")
		return exitInterrupted
	case !a.started:
		fmt.Fprintf(os.Stderr, "fsrace: %v\nsee `%s --help`\n", err, command.CommandPath())
		return exitBadInput
	}
	fmt.Fprintln(os.Stderr, "fsrace:", err)
	if isBadInput(err) {
		return exitBadInput
	}
	return exitFailure
}

// A badInput is an error that the user can mend by asking for something else.
type badInput struct{ error }

func (b badInput) Unwrap() error { return b.error }

func isBadInput(err error) bool {
	_, bad := errors.AsType[badInput](err)
	return bad || vmhost.IsBadInput(err) || slices.ContainsFunc([]error{
		storage.ErrNoWorkFolder, storage.ErrReadOnly, storage.ErrNotOurs, storage.ErrBusy, storage.ErrBadQuery,
		storage.ErrBadSettings, actors.ErrNoSuchID, actors.ErrOtherVersion,
	}, func(kind error) bool { return errors.Is(err, kind) })
}

// app is what every command has.
type app struct {
	workdir      string
	suppressions string
	config       string
	module       string
	servers      serverFlags
	cache        string
	progress     *progress
	started      bool // the command line was understood
	verdict      int  // the exit status of a command that did its work
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "fsrace",
		Short: "Find data races in Linux file systems, and confirm them by collision",
		Long: "Find data races in Linux file systems, and confirm them by collision.\n\n" +
			"Kernel builds and the ClickHouse engine are cached in $FSRACE_CACHE, or else in\nfsrace under your cache folder.",
		Example:       "  fsrace fuzz --fs ext4 --for 10m\n  fsrace races\n  fsrace show ID",
		Version:       actors.Release(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) (err error) {
			if err := errors.Join(command.ValidateRequiredFlags(), command.ValidateFlagGroups()); err != nil {
				return err
			}
			a.started = true
			a.servers.readEnvironment()
			a.cache, err = vmhost.DefaultCache()
			return err
		},
	}
	root.PersistentFlags().StringVar(&a.workdir, "workdir", defaultWorkdir, "the `folder` that holds campaigns and their findings")
	root.PersistentFlags().StringVar(&a.suppressions, "suppressions", "", "a `file` of races to hide (default: suppressions in the work folder, if it is there)")
	root.PersistentFlags().StringVar(&a.config, "config", "", "a TOML `file` that adds file systems or profiles")
	root.PersistentFlags().StringVar(&a.module, "module", "", "the `folder` of a file system from outside the tree, with its Kbuild and its fsrace.toml")
	a.servers.add(root)
	root.AddCommand(a.doctorCommand(), a.buildCommand(), a.fuzzCommand(), a.runCommand(), a.execCommand(), a.racesCommand(), a.showCommand(),
		a.triageCommand(), a.replayCommand(), a.checkCommand(), a.sqlCommand(), a.coverageCommand(), a.profilesCommand(),
		a.importCommand(), a.exportCommand(), a.benchCommand(),
		a.serveCommand(), a.workerCommand(), a.listenCommand(), a.eventsCommand(), a.webCommand(), a.recheckCommand(), a.rebuildCommand(),
		a.retryCommand())
	return root
}

func (a *app) storageOptions(create bool) storage.Options {
	return storage.Options{
		Dir: a.workdir, Create: create, Cache: a.cache, Progress: a.progress.update,
		NATS: a.servers.nats, ClickHouse: a.servers.clickhouse, Reader: a.servers.reader, Format: corpus.Format,
	}
}

// withStore opens the work folder for as long as use takes.
func (a *app) withStore(ctx context.Context, create bool, use func(*storage.Store) error) error {
	store, err := storage.Open(ctx, a.storageOptions(create))
	if err != nil {
		return err
	}
	defer store.Close()
	a.progress.clear()
	if err := a.keepCopies(ctx, store); err != nil {
		a.progress.note(err.Error()) // the cache still has them, and a full disk must not keep anyone from reading
	}
	return use(store)
}

// withStoreUntilStopped is withStore for a command that Ctrl-C is meant to end.
func (a *app) withStoreUntilStopped(ctx context.Context, create bool, use func(context.Context, *storage.Store) error) error {
	return a.withStore(ctx, create, func(store *storage.Store) error {
		served, unwatch := store.Watch(ctx)
		defer unwatch()
		switch err := use(served, store); {
		case ctx.Err() != nil:
			return nil
		case served.Err() != nil:
			return fmt.Errorf("%w: run the command again", storage.ErrLost)
		default:
			return err
		}
	})
}
