package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/internal/oops"
	"github.com/fsrace/fsrace/messages"
)

// harm writes the body of the report for every kind but a data race.
func (r Report) harm(p *page, programs programs) {
	r.breach(p)
	p.fault(r.Smallest())
	if r.isMinimised() {
		p.program("Minimised:", programs.smallest)
		p.line("  # ", r.Minimised.Summary())
	}
	p.line()
	p.wrap("", r.concurrency())
	smallest := r.Smallest() // whose threads the interleaving names
	if len(smallest.Evidence) > 0 {
		p.heading("Evidence:")
	}
	for _, e := range smallest.Evidence {
		p.wrap("  - ", e.Kind+": "+e.Text)
	}
	r.interleaving(p)
	r.console(p)
	for _, backtrace := range smallest.Backtraces {
		p.backtrace(backtrace)
	}
	p.program("Program:", programs.found)
}

// breach says what was promised and what was seen, in the words of the smallest program.
func (r Report) breach(p *page) {
	b := r.Smallest().Breach
	if b == nil {
		return
	}
	p.line()
	p.wrap("", b.Text)
	if b.Output != "" {
		p.quote("It said:", b.Output)
	}
}

// fault leaves out the sites whose line is not known.
func (p *page) fault(f *messages.Finding) {
	known := slices.DeleteFunc(slices.Clone(f.Sites), func(site *messages.Frame) bool { return site.Line == 0 })
	if len(known) > 0 && f.Breach != nil {
		p.heading("The switch that brings it about is at:")
	} else if len(known) > 0 {
		p.heading("At fault:")
	}
	for _, site := range known {
		p.source(site)
	}
}

// isMinimised is false for harm of which only the frequency has been measured.
func (r Report) isMinimised() bool { return r.Minimised.GetCallsBefore() > 0 }

// concurrency says whether one thread is enough.
func (r Report) concurrency() string {
	smallest := r.Smallest()
	held := len(smallest.Schedule.GetHolds()) > 0
	switch threads := smallest.Program.Threads(); {
	case r.Campaign.Workload != "":
		return "It was found under a workload, so it is not known whether one thread is enough."
	case threads <= 1 && !held && smallest.Schedule.GetMeanGap() == 0:
		return "One thread is enough."
	case threads <= 1 && !r.isMinimised():
		return "One thread is enough. It is not minimised yet, and `fsrace export` does that."
	case threads <= 1:
		return "One thread is enough, with the right timing against the kernel's background work."
	case !r.isMinimised():
		return "It is not minimised yet, so it is not known whether one thread is enough. `fsrace export` minimises it."
	default:
		return fmt.Sprintf("It took %d threads. With the same calls on one thread, it did not happen.", threads)
	}
}

// interleaving is that of the smallest program, whose calls it names.
func (r Report) interleaving(p *page) {
	smallest := r.Smallest()
	if len(smallest.Interleaving) > 0 {
		p.heading("Interleaving:")
	}
	for _, moment := range smallest.Interleaving {
		p.wrap("  ", moment.Context.Label(smallest.Program)+" "+moment.Text)
		if at := moment.Frame; at != nil {
			p.line("      at ", at.Location(), ", in ", at.Function)
			if at.Text != "" {
				p.line("      | ", at.Text)
			}
		}
	}
}

// console quotes only the message if there is a stack, since the console's own copy
// of that has no source lines, and has the frames of fsrace's runtime.
func (r Report) console(p *page) {
	if len(r.Backtraces) == 0 {
		if r.Console != "" {
			p.quote("Console:", strings.Join(slices.Compact(strings.Split(r.Console, "\n")), "\n"))
		}
	} else if message := oops.Message(r.Console); len(message) > 0 {
		p.quote("The kernel said:", strings.Join(message, "\n"))
	}
}

func (p *page) backtrace(b *messages.Backtrace) {
	if b.Heading != "" || b.Task == "" {
		p.line()
		p.wrap("", cmp.Or(b.Heading, "Stack")+":")
	} else {
		p.heading(fmt.Sprintf("Task %d (%s) sleeps:", b.Pid, b.Task))
		if waiter := oops.Waiter(b.Frames); waiter.GetLine() != 0 {
			p.source(waiter)
			p.line()
		}
	}
	for _, frame := range b.Frames {
		p.frame("  ", frame)
	}
}
