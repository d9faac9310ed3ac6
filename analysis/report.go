package analysis

import (
	"io"

	"github.com/fsrace/fsrace/analysis/internal/report"
	"github.com/fsrace/fsrace/messages"
)

// A Report is all that goes into the report of a race.
type Report struct {
	Race     Race
	Finding  Finding              // the races on the same field
	Stats    []*messages.SiteStat // of that field
	Program  []string             // the lines of its text
	Smallest []string             // likewise, of the minimised program
	Replay   string               // the command that replays the race
}

// Write writes the report, for a terminal or a plain-text email.
func (r Report) Write(w io.Writer) error { return r.layout().Write(w) }

// WriteKCSAN writes the lines of its recipients, the race as KCSAN would report it, and then the report.
func (r Report) WriteKCSAN(w io.Writer, recipients []string) error {
	return r.layout().KCSAN(w, recipients)
}

func (r Report) layout() report.Race {
	var others []*messages.Race
	for _, other := range r.Finding {
		if other.Id != r.Race.Id && other.Shown() {
			others = append(others, other.Race)
		}
	}
	return report.Race{
		Race: r.Race.Race, Campaign: r.Race.Campaign, Triage: r.Race.Triage, Reopens: r.Race.Reopens,
		Others: others, Stats: r.Stats, Lines: r.Program, Replay: r.Replay, Minimised: r.Race.Minimised, Smallest: r.Smallest,
	}
}

// WriteCrashReport writes the report of a crash or a hang, given the lines of its program's text.
func WriteCrashReport(w io.Writer, campaign *messages.Campaign, crash *messages.Crash, program []string) error {
	return report.Crash(w, campaign, crash, program)
}
