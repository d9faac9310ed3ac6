package report

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/fsrace/fsrace/messages"
)

// width leaves room for the quote marks of a reply. Code and names are never broken.
const width = 76

type page struct{ bytes.Buffer }

// line keeps text from a guest or a user from steering a terminal.
func (p *page) line(parts ...string) {
	printable := func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return '?'
		}
		return r
	}
	p.WriteString(strings.TrimRight(strings.Map(printable, strings.Join(parts, "")), " ") + "\n")
}

// wrap writes prose, with a lead before its first line and as many spaces before the others.
func (p *page) wrap(lead, text string) {
	line := lead
	for i, word := range strings.Fields(text) {
		if i > 0 && len(line)+len(word) > width {
			p.line(line)
			line = strings.Repeat(" ", len(lead))
		}
		line += word + " "
	}
	p.line(line)
}

func (p *page) heading(text string) {
	p.line()
	p.line(text)
}

// program marks the calls that A and B are in, with comments, so that `fsrace run` takes it as it is.
func (p *page) program(heading string, lines []string, contexts ...*messages.Context) {
	p.heading(heading)
	for i, line := range lines {
		for side, context := range contexts {
			if context.Call != nil && int(*context.Call) == i {
				line += "  # <-- " + labels[side]
			}
		}
		p.line("  ", line)
	}
}

func (p *page) footer(campaign *messages.Campaign, run uint64) {
	p.line()
	p.wrap("Kernel:   ", fmt.Sprintf("%s (build %s), with fsrace's hooks outside the code under test",
		campaign.KernelRelease, campaign.Kernel))
	image := cmp.Or(campaign.Mkfs, "none")
	if campaign.Image != "" {
		image = "the user's own, with SHA-256 " + campaign.Image
	} else if campaign.Ageing != nil {
		image += ", then aged"
	}
	p.line("Image:    ", image)
	p.line("Mount:    -t ", campaign.Fs, " -o ", cmp.Or(campaign.MountOptions, "defaults"))
	if setUp := campaign.SetUp(); len(setUp) > 0 {
		p.wrap("Set-up:   ", strings.Join(setUp, " "))
	}
	if campaign.Profile != "" {
		p.line("Profile:  ", campaign.Profile)
	}
	if len(campaign.Command) > 0 {
		p.wrap("Workload: ", strings.Join(campaign.Command, " "))
	}
	p.line("Found in: run ", fmt.Sprint(run), " of campaign ", campaign.Id)
}

func (p *page) quote(heading, text string) {
	p.heading(heading)
	for line := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
		p.line("  ", line)
	}
}

// source writes a frame's place and its line.
func (p *page) source(frame *messages.Frame) {
	p.line("  ", frame.Location(), ", in ", frame.Function)
	if frame.Text != "" {
		p.line("    ", frame.Text)
	}
}

func (p *page) frame(lead string, frame *messages.Frame) {
	if frame.Inlined {
		p.line(lead, frame.Function, " ", frame.Location(), " [inline]")
	} else {
		p.line(lead, frame.Function, " ", frame.Location())
	}
}
