package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/vmhost"
)

// An execution is a workload, with what has been seen of its first time through.
type execution struct {
	vmhost.Workload
	maxEvents countFlag // in millions
	timeout   time.Duration

	events atomic.Uint64 // of all its times through
	status int64         // which may come some windows before the unmount ends
	over   bool
	ended  bool
	ending string
}

func (a *app) execCommand() *cobra.Command {
	e := &execution{maxEvents: countFlag{250, math.MaxUint32 / 1_000_000}}
	command := &cobra.Command{
		Use:   "exec --fs NAME -- COMMAND [ARG...]",
		Short: "Look for races under a binary or a script of your own",
		Long: "Run a command in the guest, in the mounted file system, confirm the races that it predicts, and\n" +
			"print those. The guest gets copies of the command, its libraries, and the commands that a shell\n" +
			"script names. It cannot write to the host.\n\n" +
			"The command's output and exit status go to stderr. Ours is 4 if the command did not end.",
		Example: "  fsrace exec --fs ext4 -- ./test.sh\n  fsrace exec --fs xfs --include job.fio -- fio job.fio",
		Args:    cobra.MinimumNArgs(1),
	}
	f := addCampaignFlags(command, "", 0)
	f.repeats, f.execution = countFlag{10, 1_000_000}, e
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.StringArrayVar(&e.Include, "include", nil, "also copy this file, folder or command into the guest, at the same `path`; give it once for each")
	flags.StringArrayVar(&e.Environment, "env", nil, "set a variable for the command, as `NAME=VALUE`; give it once for each")
	flags.Var(&f.repeats, "schedules", "how many random schedules to try; a command of several million events uses up one for each million")
	flags.Var(&e.maxEvents, "max-events", "give up on the command after this many million events")
	flags.DurationVar(&e.timeout, "timeout", time.Minute, "give up on the command if it takes this long to make its next million events")
	command.RunE = func(command *cobra.Command, args []string) error {
		e.Command = args
		return a.exec(command.Context(), f, e)
	}
	return command
}

func (a *app) exec(ctx context.Context, f *campaignFlags, e *execution) error {
	for _, variable := range e.Environment {
		if name, _, found := strings.Cut(variable, "="); !found || name == "" {
			return badInput{fmt.Errorf("--env %q sets no variable: write it as NAME=VALUE", variable)}
		}
	}
	if e.timeout <= 0 {
		return badInput{fmt.Errorf("--timeout must be more than zero: give a time such as 5m")}
	}
	if err := a.campaign(ctx, f, corpus.Workload()); err != nil {
		return err
	}
	if a.progress.note(cmp.Or(e.ending, "the command had not ended when the campaign did: the races above are from its start")); !e.ended {
		a.verdict = exitInconclusive
	}
	return nil
}

// see takes in the windows that explore the workload, in order.
func (e *execution) see(progress *progress, window *messages.RunJudged) {
	w := window.Window
	if e.events.Add(uint64(window.Records - w.GetRecalled())); e.over {
		return
	}
	if w.GetOutputLost() > 0 {
		progress.note("(" + humanize.Bytes(w.OutputLost) + " of output came too fast to keep)")
	}
	if progress.relay(w.GetOutput()); window.Results[0] != trace.NotReturned {
		e.status = window.Results[0]
	}
	events := uint64(w.GetFirst() + window.Records - w.GetRecalled())
	after := " after " + humanize.Comma(int64(events)) + " events"
	switch e.over = true; {
	case window.Outcome == messages.Outcome_OUTCOME_HUNG:
		e.ending = fmt.Sprintf("the command did not end: it all but stood still%s, for %v or for 10 minutes of the guest's time.\n"+
			"The crash above shows where; if the command is only slow, raise --timeout", after, e.timeout)
	case window.Outcome != messages.Outcome_OUTCOME_COMPLETE:
		e.ending = "the command did not end: the run was " + window.Outcome.Word() + after
	case !w.GetContinues():
		e.ended, e.ending = true, "the command "+describeStatus(e.status)+after
	case events >= e.maxRecords():
		e.ending = "the command had not ended" + after + ": give it less to do, or raise --max-events"
	default:
		e.over = false
	}
}

func (e *execution) maxRecords() uint64 { return uint64(e.maxEvents.n) * 1_000_000 }

func describeStatus(result int64) string {
	const notFound = 127 // as shells have it
	switch status := syscall.WaitStatus(result); {
	case result < 0:
		return "could not be started (" + syscall.Errno(-result).Error() + ")"
	case status.Signaled():
		return "was killed by " + unix.SignalName(status.Signal())
	case status.ExitStatus() == notFound:
		return "exited with status 127 (--include adds what it did not find)"
	default:
		return fmt.Sprint("exited with status ", status.ExitStatus())
	}
}
