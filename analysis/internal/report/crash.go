package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/fsrace/fsrace/analysis/internal/oops"
	"github.com/fsrace/fsrace/messages"
)

// Crash writes the report of a crash or a hang.
func Crash(w io.Writer, campaign *messages.Campaign, crash *messages.Crash, program []string) error {
	var p page
	p.line(crash.Title)
	p.line("crash ", crash.Id)
	for _, backtrace := range crash.Backtraces {
		if backtrace.Task == "" {
			p.fault(backtrace.Frames)
		} else {
			p.sleeper(backtrace)
		}
	}
	// The console runs to hundreds of lines, so it comes first only if it is the one account of the failure.
	if len(crash.Backtraces) == 0 {
		p.quote("Console:", crash.Console)
		p.program("Program:", program)
	} else {
		p.program("Program:", program)
		p.quote("Console:", crash.Console)
	}
	p.footer(campaign, crash.Request.RunId)
	_, err := p.WriteTo(w)
	return err
}

func (p *page) fault(stack []*messages.Frame) {
	atFault := oops.Fault(stack)
	if source := messages.SourceFrame(atFault); source.Line != 0 {
		p.heading("At fault:")
		for _, frame := range slices.Compact([]*messages.Frame{source, messages.CallerFrame(atFault)}) {
			p.source(frame)
		}
	}
	p.heading("Stack:")
	for _, frame := range stack {
		p.frame("  ", frame)
	}
}

func (p *page) sleeper(task *messages.Backtrace) {
	p.heading(fmt.Sprintf("Task %d (%s) sleeps:", task.Pid, task.Task))
	if waiter := oops.Waiter(task.Frames); waiter.GetLine() != 0 {
		p.source(waiter)
		p.line()
	}
	for _, frame := range task.Frames {
		p.frame("  ", frame)
	}
}
