package analysis

import (
	"regexp"
	"strings"

	"github.com/fsrace/fsrace/messages"
)

var (
	headline = regexp.MustCompile(`(?m)^(?:WARNING|BUG|kernel BUG|Oops|general protection fault|Kernel panic)\b.*`)
	faulting = regexp.MustCompile(`RIP: 0010:(\w+)`)
	// The first frame of a blocked task that is not the scheduler's or the unwinder's.
	stackFrame = regexp.MustCompile(`(?m)^ (\w+)[.\w]*\+0x`)
	sleeping   = regexp.MustCompile(`schedule|^__switch|^_raw_|^fsrace_`)
	inRuntime  = regexp.MustCompile(`^(?:__tsan_|__kcsan_|fsrace_|record_range$|meet$)`)
	// What differs between two runs that fail alike.
	incidental = regexp.MustCompile(` CPU: \d+ PID: \d+|\+0x\w+/0x\w+|,? (?:probably for non-canonical )?address:? (?:0x)?[0-9a-f]{8,}|: [0-9a-f]{4} \[#\d+\].*`)
)

// Crash describes a run in which the kernel crashed or hung. Runs that failed in
// the same way get the same id.
func Crash(fs string, run *messages.RunFinished) *messages.Crash {
	title := crashTitle(run.Console)
	if run.Outcome == messages.Outcome_OUTCOME_HUNG {
		title = hangTitle(run.Console)
	}
	return &messages.Crash{Id: messages.ID(fs, title), Title: title, Console: run.Console, Request: run.Request}
}

func crashTitle(console string) string {
	title := strings.TrimSpace(incidental.ReplaceAllString(headline.FindString(console), ""))
	if title == "" {
		return "crash with no message"
	}
	if at := culprit(console); !strings.Contains(title, at) {
		title += " in " + at
	}
	return title
}

// culprit names the function that faulted. The runtime reads what an access is
// about to, and so faults in its place.
func culprit(console string) string {
	at := faulting.FindStringSubmatchIndex(console)
	if at == nil {
		return ""
	}
	name := console[at[2]:at[3]]
	for _, frame := range stackFrame.FindAllStringSubmatch(console[at[1]:], -1) {
		if inRuntime.MatchString(name) {
			name = frame[1]
		}
	}
	return name
}

func hangTitle(console string) string {
	for _, frame := range stackFrame.FindAllStringSubmatch(console, -1) {
		if strings.Contains(console, "state:D") && !sleeping.MatchString(frame[1]) {
			return "hang in " + frame[1]
		}
	}
	// A spinning guest is interrupted at no fixed place, so that makes no title.
	return "hang"
}
