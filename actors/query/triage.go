package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
)

// A Triaged is a verdict with the time at which it was given.
type Triaged struct {
	*messages.Triage
	Time time.Time
}

// A triageLog is the fold of the triage journal.
type triageLog struct {
	journal *bus.Journal
	sorter  finding.Sorter
	history []Triaged
}

func readTriage(ctx context.Context, b *bus.Bus, suppressions []finding.Suppression) (*triageLog, error) {
	log := &triageLog{sorter: finding.Sorter{Suppressions: suppressions}}
	log.journal = b.Journal(messages.EveryCampaign, messages.TriageJournal, log.apply)
	return log, log.journal.CatchUp(ctx)
}

func (l *triageLog) apply(event *messages.Event) {
	if triage := event.GetTriaged(); triage != nil {
		l.sorter.Triages = append(l.sorter.Triages, triage)
		l.history = append(l.history, Triaged{triage, event.Time.AsTime()})
	}
}

// A TriageState is all that has been said of one finding or one group.
type TriageState struct {
	ID       string
	Entries  []finding.Entry
	Standing *messages.Triage // nil if it has no verdict; that of a finding may be its group's
	History  []Triaged        // the oldest first; a group's has its findings' verdicts too
}

func (l *triageLog) state(id string, entries []finding.Entry) TriageState {
	s := TriageState{ID: id}
	for _, entry := range entries {
		s.Entries = append(s.Entries, l.sorter.Sort(entry.Finding, entry.Campaign))
	}
	for _, t := range l.history {
		concerns := func(e finding.Entry) bool { return finding.Concerns(t.Triage, e.Finding) }
		if t.Id == id || slices.ContainsFunc(entries, concerns) {
			s.History = append(s.History, t)
		}
		if t.Id == id || id == entries[0].Id && concerns(entries[0]) {
			s.Standing = t.Triage
		}
	}
	if s.Standing.GetVerdict() == finding.NoVerdict {
		s.Standing = nil
	}
	return s
}

// Version changes with each verdict, and with the writers that a new one would cover.
func (s TriageState) Version() string {
	return messages.ID(append(finding.Triage(s.ID, "", "", s.Entries).Writers, strconv.Itoa(len(s.History)))...)
}

// Spared returns the findings that a verdict would leave alone, since each has one of its own.
func (s TriageState) Spared() []finding.Entry {
	spared := finding.Triage(s.ID, "", "", s.Entries).Spared
	return finding.Filter(s.Entries, func(e finding.Entry) bool { return slices.Contains(spared, e.Id) })
}

// TriageState returns that of the finding or the group whose id starts with prefix.
func (f *Findings) TriageState(prefix string) (TriageState, error) {
	id, err := f.Resolve(prefix)
	if err != nil {
		return TriageState{}, err
	}
	return f.triage.state(id, f.Of(id)), nil
}

// TriageStateOf returns that of one finding.
func (f *Findings) TriageStateOf(entry finding.Entry) TriageState {
	return f.triage.state(entry.Id, []finding.Entry{entry})
}

// ErrStale says that a verdict would replace one, or cover a writer, that its author has not seen.
var ErrStale = errors.New("another verdict or a new writer has come meanwhile")

// A TriageRequest is one verdict for some findings or groups.
type TriageRequest struct {
	States  []TriageState // as its author saw them
	Verdict string
	Note    *string // if nil, each keeps the note that it has
}

// Decide returns the event that the request comes to in one state, or nil if that would change nothing.
func (r TriageRequest) Decide(s TriageState) *messages.Triage {
	old := s.Standing.GetNote()
	note := finding.TidyNote(*cmp.Or(r.Note, &old))
	if r.Verdict == finding.NoVerdict && note == finding.TidyNote(old) {
		note = "" // it was the reason for the verdict, and stays with that in the history
	}
	triage := finding.Triage(s.ID, r.Verdict, note, s.Entries)
	repeats := proto.Equal(triage, s.Standing) && s.Standing == s.History[len(s.History)-1].Triage
	if repeats || s.Standing == nil && r.Verdict == finding.NoVerdict && note == "" {
		return nil
	}
	return triage
}

// Triage journals a request's verdicts. It stops with ErrStale if one's state is no longer what its author saw.
func (f *Findings) Triage(ctx context.Context, r TriageRequest) error {
	log, err := readTriage(ctx, f.store.Bus, nil)
	if err != nil {
		return err
	}
	for _, seen := range r.States {
		if err := log.give(ctx, r, seen); err != nil {
			return err
		}
	}
	return nil
}

func (l *triageLog) give(ctx context.Context, r TriageRequest, seen TriageState) error {
	for {
		now := l.state(seen.ID, seen.Entries)
		triage := r.Decide(now)
		if triage == nil {
			return nil
		}
		if now.Version() != seen.Version() {
			return fmt.Errorf("%w on %s", ErrStale, now.ID)
		}
		err := l.journal.Append(ctx, &messages.Event{Change: &messages.Event_Triaged{Triaged: triage}})
		if !errors.Is(err, bus.ErrOvertaken) {
			return err
		}
		// This journal has many writers, and one who is overtaken reads on.
		if err := l.journal.CatchUp(ctx); err != nil {
			return err
		}
	}
}
