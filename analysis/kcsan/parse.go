// Package kcsan reads KCSAN's reports as people have them: from dmesg, a log, syzbot or an email.
package kcsan

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fsrace/fsrace/analysis/internal/dmesg"
	"github.com/fsrace/fsrace/messages"
)

// A Report is one race that KCSAN saw.
type Report struct {
	Functions []string // of its title, sorted; one if the other side is of unknown origin
	Sides     [2]Side
	Release   string // of its kernel, such as 6.12.122, if it says
	Text      string // as one line
}

// A Side is one of the two accesses. All that the report does not say is left empty.
type Side struct {
	Kind      string // read, write or read-write
	Marked    bool
	Reordered bool // KCSAN moved it to later in its function, as a processor might
	Size      uint32
	Stack     []*messages.Frame // innermost first
}

var (
	title = regexp.MustCompile(`KCSAN: (?:data-race|assert: race) in ` +
		`([\w.]*\w)(?:\+0x\w+/0x\w+)?(?: \[\w+\])?(?: / ([\w.]*\w))?`)
	access = regexp.MustCompile(`(read-write|read|write|assert no \w+)(?: \(([a-z, ]+)\))? to 0x\w+ of (\d+) bytes by `)
	footer = regexp.MustCompile(`value changed:|Reported by |irq event stamp:|locks? held by|={20}`)

	release = regexp.MustCompile(`(?:[Tt]ainted[^\d]*|Linux )(\d+\.\d+\.\d+(?:-rc\d+)?)`)
)

// Parse returns the reports in some lines, one for each pair of functions.
func Parse(lines []string) (reports []Report) {
	text := dmesg.Words(lines)
	starts := append(title.FindAllStringIndex(text, -1), []int{len(text)})
	for i, start := range starts[:len(starts)-1] {
		report := parse(text[start[0]:starts[i+1][0]])
		// A subject line has the title too, and a reply may quote only part of a report.
		known := slices.IndexFunc(reports, func(r Report) bool { return slices.Equal(r.Functions, report.Functions) })
		if known < 0 {
			reports = append(reports, report)
		} else if report.detail() > reports[known].detail() {
			reports[known] = report
		}
	}
	return reports
}

func (r Report) detail() (sides int) {
	for _, side := range r.Sides {
		if side.Kind != "" {
			sides++
		}
	}
	return sides
}

func parse(text string) Report {
	r := Report{Text: text}
	for _, name := range title.FindStringSubmatch(text)[1:] {
		if name != "" {
			r.Functions = append(r.Functions, dmesg.InSource(name))
		}
	}
	slices.Sort(r.Functions)
	if match := release.FindStringSubmatch(text); match != nil {
		r.Release = match[1]
	}
	var sides []Side
	unclaimed := slices.Clone(r.Functions)
	starts := append(access.FindAllStringIndex(text, 2), []int{len(text)})
	for i, start := range starts[:len(starts)-1] {
		side := parseSide(text[start[0]:starts[i+1][0]])
		if at := slices.Index(unclaimed, side.Function()); at >= 0 {
			sides = append(sides, side)
			unclaimed = slices.Delete(unclaimed, at, at+1)
		}
	}
	for _, function := range unclaimed {
		sides = append(sides, Side{Stack: []*messages.Frame{{Function: function}}})
	}
	copy(r.Sides[:], sides)
	return r
}

func parseSide(text string) Side {
	header := access.FindStringSubmatch(text)
	size, _ := strconv.ParseUint(header[3], 10, 32)
	side := Side{
		Kind: header[1], Marked: strings.Contains(header[2], "marked"),
		Reordered: strings.Contains(header[2], "reordered"), Size: uint32(size),
	}
	// An assertion stands for the access that it would not tolerate another beside.
	switch side.Kind {
	case "assert no writes":
		side.Kind = "read"
	case "assert no accesses":
		side.Kind = "write"
	}
	side.Stack = dmesg.Frames(footer.Split(text, 2)[0])
	return side
}

// Title is as KCSAN has it.
func (r Report) Title() string { return strings.Join(r.Functions, " / ") }

// Function is the one that encloses the access. It is empty for a side of unknown origin.
func (s Side) Function() string { return (&messages.Side{Stack: s.Stack}).Function() }

func (s Side) String() string {
	if s.Function() == "" {
		return "the access of unknown origin"
	}
	if s.Kind == "" {
		return "the access in " + s.Function()
	}
	return "the " + s.Kind + " in " + s.Function()
}

// Syscalls names those on the two stacks.
func (r Report) Syscalls() []string {
	return dmesg.Syscalls(slices.Concat(r.Sides[0].Stack, r.Sides[1].Stack))
}
