package jobs

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/vmhost"
)

// Limits say when to give up on a workload.
type Limits struct {
	Millions int           // of events
	Timeout  time.Duration // for each million
}

func (l Limits) maxEvents() uint64 { return uint64(l.Millions) * 1_000_000 }

func (l Limits) check() error {
	if l.Timeout <= 0 {
		return BadInputf("--timeout must be more than zero: give a time such as 5m")
	}
	return nil
}

// ExecOptions say which workload to run.
type ExecOptions struct {
	vmhost.Workload
	Limits
}

// An Ending says what became of a workload's first time through.
type Ending struct {
	Ended  bool
	Status int // as a shell would give it
	Text   string
}

// Exec is Fuzz under a user's command. It relays the command's output as notes.
func (e *Env) Exec(ctx context.Context, o Options, workload ExecOptions) (Result, Ending, error) {
	if err := workload.check(); err != nil {
		return Result{}, Ending{}, err
	}
	o.Workload, o.Program = &workload.Workload, corpus.Workload()
	x := &execution{
		Limits: workload.Limits, ended: func() {},
		print: func(text string) { e.Progress.Note(strings.TrimSuffix(text, "\n")) },
	}
	result, err := e.fuzz(ctx, o, func(p *Plan) error {
		p.workload = x
		return nil
	})
	unended := Ending{Text: "the command had not ended when the campaign did: the races above are from its start"}
	return result, cmp.Or(x.ending, unended), err
}

// completeWorkload leaves a harness as it is, since that has all that its tests mention.
func (p *Plan) completeWorkload(ctx context.Context, target *Target) error {
	if p.Workload == nil || p.Workload.Harness != nil {
		return nil
	}
	program, err := corpus.Flatten(p.Program)
	if err == nil {
		target.FileSystem, err = p.Guest.Complete(ctx, target.FileSystem, *p.Workload, program)
	}
	return err
}

func (o ExecOptions) check() error {
	for _, variable := range o.Environment {
		if name, _, found := strings.Cut(variable, "="); !found || name == "" {
			return BadInputf("--env %q sets no variable: write it as NAME=VALUE", variable)
		}
	}
	return o.Limits.check()
}

// An execution is what has been seen of a workload.
type execution struct {
	Limits
	name  string       // of the test, if it is one
	print func(string) // gets the output of its first time through
	ended func()       // is called as that gets its ending

	events uint64 // of all its times through
	status int64  // which may come some windows before the unmount ends
	ending Ending
}

// see takes in the windows that explore the workload, in order.
func (x *execution) see(run *messages.RunJudged) {
	w := run.Window
	x.events += uint64(run.Records - w.GetRecalled())
	if x.ending != (Ending{}) {
		return
	}
	if w.GetOutputLost() > 0 {
		x.print("(" + humanize.Bytes(w.OutputLost) + " of output came too fast to keep)\n")
	}
	if output := w.GetOutput(); len(output) > 0 {
		x.print(string(output))
	}
	if run.Results[0] != trace.NotReturned {
		x.status = run.Results[0]
	}
	if x.ending = x.endingOf(run); x.ending != (Ending{}) {
		x.ended()
	}
}

// endingOf returns the zero Ending if the workload goes on.
func (x *execution) endingOf(run *messages.RunJudged) Ending {
	events := uint64(run.Window.GetFirst() + run.Records - run.Window.GetRecalled())
	after := " after " + humanize.Comma(int64(events)) + " events"
	switch {
	case run.Outcome == messages.Outcome_OUTCOME_HUNG:
		return Ending{Text: fmt.Sprintf(
			"the command did not end: it all but stood still%s, for %v or for 10 minutes of the guest's time.\n"+
				"The crash above shows where; if the command is only slow, raise --timeout", after, x.Timeout)}
	case run.Outcome == messages.Outcome_OUTCOME_CRASHED:
		return Ending{Text: "the command did not end: the kernel crashed" + after}
	case run.Outcome != messages.Outcome_OUTCOME_COMPLETE:
		return Ending{Text: "the command did not end: the run was " + run.Outcome.Word() + after}
	case !run.Window.GetContinues():
		text := "the command " + describeStatus(x.status) + after
		return Ending{Ended: true, Status: shellStatus(x.status), Text: text}
	case events >= x.maxEvents():
		return Ending{Text: "the command had not ended" + after + ": give it less to do, or raise --max-events"}
	default:
		return Ending{}
	}
}

func shellStatus(result int64) int {
	const cannotExecute, bySignal = 126, 128
	switch status := syscall.WaitStatus(result); {
	case result < 0:
		return cannotExecute
	case status.Signaled():
		return bySignal + int(status.Signal())
	default:
		return status.ExitStatus()
	}
}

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
