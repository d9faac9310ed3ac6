package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// A Triaged is a verdict with the time at which it was given.
type Triaged struct {
	*messages.Triage
	Time time.Time
}

// A triageLog is the fold of the triage journal.
type triageLog struct {
	sorter  analysis.Sorter
	history []Triaged
}

func readTriage(
	ctx context.Context, store *storage.Store, suppressions []analysis.Suppression,
) (*triageLog, *storage.Journal, error) {
	log := &triageLog{sorter: analysis.Sorter{Suppressions: suppressions}}
	journal := store.Journal(messages.EveryCampaign, messages.TriageJournal, log.apply)
	return log, journal, journal.CatchUp(ctx)
}

func (l *triageLog) apply(event *messages.Event) {
	if triage := event.GetTriaged(); triage != nil {
		l.sorter.Triages = append(l.sorter.Triages, triage)
		l.history = append(l.history, Triaged{triage, event.Time.AsTime()})
	}
}

// A TriageState is all that has been said of one finding or one race.
type TriageState struct {
	ID       string
	Races    []analysis.Race
	Standing *messages.Triage // nil if it has no verdict; that of a race may be its finding's
	History  []Triaged        // the oldest first; a finding's has its races' verdicts too
}

func (l *triageLog) state(id string, races []analysis.Race) TriageState {
	s := TriageState{ID: id}
	for _, race := range races {
		s.Races = append(s.Races, l.sorter.Sort(race.Race, race.Campaign))
	}
	for _, t := range l.history {
		concerns := func(race analysis.Race) bool { return analysis.Concerns(t.Triage, race.Race) }
		if t.Id == id || slices.ContainsFunc(races, concerns) {
			s.History = append(s.History, t)
		}
		if t.Id == id || id == races[0].Id && concerns(races[0]) {
			s.Standing = t.Triage
		}
	}
	if s.Standing.GetVerdict() == analysis.NoVerdict {
		s.Standing = nil
	}
	return s
}

// Version changes with each verdict, and with the writers that a new one would cover.
func (s TriageState) Version() string {
	return messages.ID(append(analysis.Triage(s.ID, "", "", s.Races).Writers, strconv.Itoa(len(s.History)))...)
}

// Spared returns the races that a verdict would leave alone, since each has one of its own.
func (s TriageState) Spared() []analysis.Race {
	spared := analysis.Triage(s.ID, "", "", s.Races).Spared
	return slices.DeleteFunc(slices.Clone(s.Races), func(r analysis.Race) bool { return !slices.Contains(spared, r.Id) })
}

// TriageState returns that of the finding or race whose id starts with prefix.
func (f Findings) TriageState(prefix string) (TriageState, error) {
	id, races, err := f.Resolve(prefix)
	if err != nil {
		return TriageState{}, err
	}
	if len(races) == 0 {
		return TriageState{}, fmt.Errorf("%w to triage: %s is a crash, and a verdict is for a finding or a race",
			ErrNoSuchID, id)
	}
	return f.triage.state(id, races), nil
}

// TriageStateOf returns that of one race.
func (f Findings) TriageStateOf(race analysis.Race) TriageState {
	return f.triage.state(race.Id, []analysis.Race{race})
}

// ErrStale says that a verdict would replace one, or cover a writer, that its author has not seen.
var ErrStale = errors.New("another verdict or a new writer has come meanwhile")

// A TriageRequest is one verdict for some findings or races.
type TriageRequest struct {
	States  []TriageState // as its author saw them
	Verdict string
	Note    *string // if nil, each keeps the note that it has
}

// Decide returns the event that the request comes to in one state, or nil if that would change nothing.
func (r TriageRequest) Decide(s TriageState) *messages.Triage {
	old := s.Standing.GetNote()
	note := analysis.TidyNote(*cmp.Or(r.Note, &old))
	if r.Verdict == analysis.NoVerdict && note == analysis.TidyNote(old) {
		note = "" // it was the reason for the verdict, and stays with that in the history
	}
	triage := analysis.Triage(s.ID, r.Verdict, note, s.Races)
	repeats := proto.Equal(triage, s.Standing) && s.Standing == s.History[len(s.History)-1].Triage
	if repeats || s.Standing == nil && r.Verdict == analysis.NoVerdict && note == "" {
		return nil
	}
	return triage
}

// Triage journals a request's verdicts. It stops with ErrStale if one's state is no longer what its author saw.
func (f Findings) Triage(ctx context.Context, r TriageRequest) error {
	log, journal, err := readTriage(ctx, f.store, nil)
	for left := r.States; err == nil && len(left) > 0; {
		state := log.state(left[0].ID, left[0].Races)
		switch triage := r.Decide(state); {
		case triage == nil:
		case state.Version() != left[0].Version():
			return fmt.Errorf("%w on %s", ErrStale, state.ID)
		default:
			err = journal.Append(ctx, &messages.Event{Change: &messages.Event_Triaged{Triaged: triage}})
		}
		if errors.Is(err, storage.ErrOvertaken) {
			err = journal.CatchUp(ctx) // this journal has many writers, and one who is overtaken reads on
		} else {
			left = left[1:]
		}
	}
	return err
}

// RefreshViews brings the SQL views up to the journals, and sorts their races as ReadFindings does.
func RefreshViews(ctx context.Context, store *storage.Store, suppressions []analysis.Suppression) error {
	log, _, err := readTriage(ctx, store, suppressions)
	if err != nil {
		return err
	}
	campaigns, err := store.Campaigns(ctx)
	if err != nil {
		return err
	}
	var sortings []storage.Sorting
	for _, campaign := range campaigns {
		findings, err := readFindings(ctx, store, log, campaign)
		if err != nil {
			return err
		}
		for _, race := range findings.Races {
			sortings = append(sortings, storage.Sorting{
				Campaign: campaign.Id, ID: race.Id, HiddenBy: race.HiddenBy, Triage: race.Triage.GetVerdict(),
				RunID: race.RunId, Locations: race.First.Location() + " " + race.Second.Location(),
			})
		}
	}
	return errors.Join(store.SetSortings(ctx, sortings), store.CatchUpProjections(ctx))
}
