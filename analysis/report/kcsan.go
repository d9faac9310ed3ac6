package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// WriteKCSAN writes a data race in the layout of the kernel's own reports, which maintainers
// know and syzkaller's tools read, and then what fsrace knows besides.
func (r Report) WriteKCSAN(w io.Writer, recipients []string) error {
	if r.Race == nil {
		return fmt.Errorf("%s is a %s, and only a data race has KCSAN's layout: choose another format", r.Id, r.Kind)
	}
	var p page
	for _, recipient := range recipients {
		p.line(recipient)
	}
	if len(recipients) > 0 {
		p.line()
	}
	rule := strings.Repeat("=", 66)
	p.line(rule)
	p.line("BUG: KCSAN: data-race in ", strings.Join(r.Functions, " / "))
	for _, side := range r.race().sides() {
		p.kcsanAccess(side)
	}
	for _, side := range r.race().sides() {
		if side.Before != nil && side.After != nil && *side.Before != *side.After {
			p.heading(fmt.Sprintf("value changed: 0x%0*x -> 0x%0[1]*[3]x", 2*int(side.Size), *side.Before, *side.After))
			break
		}
	}
	p.heading("Reported by fsrace, which " + r.Status() + " this race, on:")
	p.line("Linux ", r.Campaign.KernelRelease, " in QEMU, with fsrace's runtime in place of KCSAN's")
	p.line(rule)
	p.line()
	if _, err := p.WriteTo(w); err != nil {
		return err
	}
	var own strings.Builder
	if err := r.Write(&own); err != nil {
		return err
	}
	// Any of these words, in a source line or a crash's title, would start a second report.
	harmless := strings.NewReplacer("BUG:", "BUG -", "WARNING:", "WARNING -", "INFO:", "INFO -", "UBSAN:", "UBSAN -")
	_, err := harmless.WriteString(w, own.String())
	return err
}

func (p *page) kcsanAccess(side *messages.Side) {
	kind := strings.Fields(side.Kind())[1]
	if trace.Flags(side.Flags).Has(trace.Marked) {
		kind += " (marked)"
	}
	context := fmt.Sprint("task ", side.Context.Pid)
	if trace.CPU(side.Cpu).Level() > 0 {
		context = "interrupt"
	}
	p.heading(fmt.Sprintf("%s to 0x%016x of %d bytes by %s on cpu %d:",
		kind, side.Address, side.Size, context, trace.CPU(side.Cpu).Number()))
	for _, frame := range side.Stack {
		p.frame(" ", frame)
	}
}
