package analysis

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// Status is "confirmed" or "predicted".
func Status(race *messages.Race) string {
	if race.Confirmed {
		return "confirmed"
	}
	return "predicted"
}

// Location returns the file and line of an access.
func Location(side *messages.Side) string { return location(messages.SourceFrame(side.Stack)) }

func location(frame *messages.Frame) string {
	if frame.Line == 0 {
		return frame.File
	}
	return fmt.Sprint(frame.File, ":", frame.Line)
}

// A page is a report in the making, for a terminal or a plain-text email.
type page struct{ bytes.Buffer }

// line keeps text from a guest or a program from steering the user's terminal.
func (p *page) line(format string, args ...any) {
	printable := func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return '?'
		}
		return r
	}
	p.WriteString(strings.TrimRight(strings.Map(printable, fmt.Sprintf(format, args...)), " ") + "\n")
}

// WriteReport writes the report of a race, given the lines of its program's text.
func WriteReport(w io.Writer, campaign *messages.Campaign, race *messages.Race, program []string) error {
	var p page
	p.line("data race in %s / %s", race.Functions[0], race.Functions[1])
	if race.Confirmed {
		p.line("race %s, confirmed: A was held just before its access until B made its own", race.Id)
	} else {
		p.line("race %s, predicted: no lock or ordering separates A and B, but they have not collided", race.Id)
	}
	if race.HiddenBy != "" {
		p.line("hidden by the rule %s", race.HiddenBy)
	}
	p.access("A", race.First)
	p.access("B", race.Second)
	p.stack("A", race.First)
	p.stack("B", race.Second)
	p.program(program, race.First.Context, race.Second.Context)
	p.footer(campaign, race.RunId)
	_, err := p.WriteTo(w)
	return err
}

// WriteCrashReport writes the report of a crash or a hang.
func WriteCrashReport(w io.Writer, campaign *messages.Campaign, crash *messages.Crash, program []string) error {
	var p page
	p.line("%s", crash.Title)
	p.line("crash %s", crash.Id)
	p.line("")
	p.line("Console:")
	for line := range strings.SplitSeq(strings.TrimSpace(crash.Console), "\n") {
		p.line("  %s", line)
	}
	p.program(program)
	p.footer(campaign, crash.Request.RunId)
	_, err := p.WriteTo(w)
	return err
}

func (p *page) access(label string, side *messages.Side) {
	source := messages.SourceFrame(side.Stack)
	p.line("")
	p.line("%s: %s of %d bytes at %#x by %s", label, accessKind(trace.Flags(side.Flags)), side.Size, side.Address, contextName(side.Context))
	p.line("  %s, in %s", location(source), source.Function)
	p.line("    %s", source.Text)
	if len(side.Locks) == 0 {
		p.line("  holds no lock")
	}
	for _, lock := range side.Locks {
		text := lock.Name
		if lock.Shared {
			text += " (shared)"
		}
		if lock.TakenAt != nil {
			text += ", taken at " + location(lock.TakenAt)
		}
		p.line("  holds %s", text)
	}
}

func accessKind(flags trace.Flags) string {
	kind := "read"
	if flags.Has(trace.Write) && flags.Has(trace.Read) {
		kind = "read-write"
	} else if flags.Has(trace.Write) {
		kind = "write"
	}
	switch {
	case flags.Has(trace.InDataRace):
		return "data_race() " + kind
	case flags.Has(trace.Marked):
		return "marked " + kind
	default:
		return "plain " + kind
	}
}

func contextName(c *messages.Context) string {
	switch {
	case c.Call != nil && *c.Call == trace.Mount:
		return "the mount"
	case c.Call != nil && *c.Call == trace.Unmount:
		return "the unmount"
	case c.Call != nil:
		return c.Name
	default:
		return strings.TrimSpace(c.Kind + " " + c.Name)
	}
}

func (p *page) stack(label string, side *messages.Side) {
	p.line("")
	p.line("Stack of %s:", label)
	for _, frame := range side.Stack {
		if frame.Inlined {
			p.line("  %s %s [inline]", frame.Function, location(frame))
		} else {
			p.line("  %s %s", frame.Function, location(frame))
		}
	}
}

// program marks the calls that A and B are in, with comments, so that `fsrace run` takes it as it is.
func (p *page) program(lines []string, contexts ...*messages.Context) {
	p.line("")
	p.line("Program:")
	for i, line := range lines {
		for side, context := range contexts {
			if context.Call != nil && int(*context.Call) == i {
				line += fmt.Sprintf("  # <-- %c", 'A'+side)
			}
		}
		p.line("  %s", line)
	}
}

func (p *page) footer(campaign *messages.Campaign, run uint64) {
	p.line("")
	p.line("Kernel:   %s (build %s), with fsrace's hooks outside the code under test", campaign.KernelRelease, campaign.Kernel)
	p.line("Image:    %s", cmp.Or(campaign.Mkfs, "none"))
	p.line("Mount:    -t %s -o %s", campaign.Fs, cmp.Or(campaign.MountOptions, "defaults"))
	p.line("Found in: run %d of campaign %s", run, campaign.Id)
}
