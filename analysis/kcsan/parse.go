// Package kcsan reads KCSAN's reports as people have them: from dmesg, a log, syzbot or an email.
package kcsan

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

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
	// What mail programs, syslog, dmesg and printk put before a line.
	prefix = regexp.MustCompile(`^(?:[>|\s]|<\d+>|\[\s*[TC]?\d[\d.\s]*\]|\[[^]]*\d:\d\d[^]]*\]` +
		`|\d+,\d+,\d+,[^;]*;|\w+\s*:\w+\s*:|.*\bkernel:)*`)
	title = regexp.MustCompile(`KCSAN: (?:data-race|assert: race) in ` +
		`([\w.]*\w)(?:\+0x\w+/0x\w+)?(?: \[\w+\])?(?: / ([\w.]*\w))?`)
	access = regexp.MustCompile(`(read-write|read|write|assert no \w+)(?: \(([a-z, ]+)\))? to 0x\w+ of (\d+) bytes by `)
	frame  = regexp.MustCompile(`(\? )?([A-Za-z_][\w.]*)(?:(\+0x\w+/0x\w+)(?: \[\w+\])?)?` +
		`(?: \(?([\w./-]+\.[chS]):(\d+))?( \[inline\])?`)
	footer = regexp.MustCompile(`value changed:|Reported by |irq event stamp:|locks? held by|={20}`)

	release = regexp.MustCompile(`(?:[Tt]ainted[^\d]*|Linux )(\d+\.\d+\.\d+(?:-rc\d+)?)`)

	// A log is often only partly encoded, and a whole decoder would take the likes of "flags=10" for an escape.
	quotedPrintable = strings.NewReplacer("=\n", "", "=3D", "=", "=20", " ")
)

// Parse returns the reports in some lines, one for each pair of functions. It goes by
// words and not by lines, so it does not matter where a mail program has wrapped them.
func Parse(lines []string) (reports []Report) {
	text := strings.Join(lines, "\n")
	if strings.Contains(text, "=3D=3D") {
		text = quotedPrintable.Replace(text)
	}
	var words []string
	for line := range strings.Lines(text) {
		words = append(words, strings.Fields(prefix.ReplaceAllString(line, ""))...)
	}
	text = strings.Join(words, " ")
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
			r.Functions = append(r.Functions, inSource(name))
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
	for _, m := range frame.FindAllStringSubmatch(footer.Split(text, 2)[0], -1) {
		if guessed, located := m[1] != "", m[3] != "" || m[4] != ""; located && !guessed {
			line, _ := strconv.ParseUint(m[5], 10, 32)
			side.Stack = append(side.Stack, &messages.Frame{
				Function: inSource(m[2]), File: strings.TrimPrefix(m[4], "./"), Line: uint32(line), Inlined: m[6] != "",
			})
		}
	}
	return side
}

// inSource names the function of which the compiler made a clone such as f.isra.0.
func inSource(symbol string) string {
	name, _, _ := strings.Cut(symbol, ".")
	return name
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

var entry = regexp.MustCompile(`^__(?:x64|ia32|arm64|do|se)_sys_(\w+)$`)

// Syscalls names those on the two stacks. A page fault counts as mmap.
func (r Report) Syscalls() (names []string) {
	for _, frame := range slices.Concat(r.Sides[0].Stack, r.Sides[1].Stack) {
		if match := entry.FindStringSubmatch(frame.Function); match != nil {
			names = append(names, match[1])
		} else if frame.Function == "handle_mm_fault" {
			names = append(names, "mmap")
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
