package messages

import (
	"cmp"
	"slices"
	"strings"
)

// The kinds of finding. The first two have a message of their own.
const (
	KindDataRace     = "data-race"
	KindCrash        = "crash"
	KindUseAfterFree = "use-after-free"
	KindDeadlock     = "deadlock"
	KindWrongResult  = "wrong-result"
	KindDataLoss     = "data-loss"
	KindDamagedImage = "damaged-image"
)

// Shown reports whether the finding has happened, and no rule hides it.
func (f *Finding) Shown() bool { return f.Confirmed && f.HiddenBy == "" }

// Harmful reports whether the finding is harm in itself, which a data race is not.
func (f *Finding) Harmful() bool { return f.Kind != KindDataRace }

// IsCrash reports whether the finding is a crash that has happened. The message Crash has no way to say otherwise.
func (f *Finding) IsCrash() bool { return f.Kind == KindCrash && f.Confirmed }

// Status is "confirmed" or "predicted".
func (f *Finding) Status() string {
	if f.Confirmed {
		return "confirmed"
	}
	return "predicted"
}

// SetRun notes the run that showed the finding.
func (f *Finding) SetRun(run *RunRequested) {
	f.RunId, f.Program, f.Schedule = run.GetRunId(), run.GetProgram(), run.GetSchedule()
	if f.Race != nil {
		f.Race.RunId, f.Race.Program, f.Race.Schedule = f.RunId, f.Program, f.Schedule
	}
}

// Locations returns the file and line of each site.
func (f *Finding) Locations() []string {
	locations := []string{}
	for _, site := range f.Sites {
		locations = append(locations, site.Location())
	}
	return locations
}

// Seqs returns the places in the run's trace of a race's two accesses, or of the moments of an interleaving.
func (f *Finding) Seqs() (seqs []uint32) {
	if f.Race != nil {
		return []uint32{f.Race.First.GetSeq(), f.Race.Second.GetSeq()}
	}
	for _, moment := range f.Interleaving {
		seqs = append(seqs, moment.Seq)
	}
	return seqs
}

// EvidenceKinds returns the kind of each piece of evidence.
func (f *Finding) EvidenceKinds() []string {
	kinds := []string{}
	for _, evidence := range f.Evidence {
		kinds = append(kinds, evidence.Kind)
	}
	return kinds
}

// Frames returns those of all the finding's stacks.
func (f *Finding) Frames() (frames []*Frame) {
	for _, backtrace := range f.Backtraces {
		frames = append(frames, backtrace.Frames...)
	}
	return frames
}

// StackFunctions returns each function on the finding's stacks once, sorted.
func (f *Finding) StackFunctions() []string {
	functions := []string{}
	for _, frame := range f.Frames() {
		functions = append(functions, frame.Function)
	}
	slices.Sort(functions)
	return slices.Compact(functions)
}

// AsFinding returns the race as a Finding, which shares its parts. It is nil for a nil race.
func (r *Race) AsFinding() *Finding {
	if r == nil {
		return nil
	}
	f := &Finding{
		Id: r.Id, Kind: KindDataRace, Fs: r.Fs, Title: "data race in " + strings.Join(r.Functions, " / "),
		Group: r.Finding, Functions: r.Functions, Field: r.Field, HiddenBy: r.HiddenBy, Confirmed: r.Confirmed,
		RunId: r.RunId, Program: r.Program, Schedule: r.Schedule, Evidence: r.Evidence, Race: r,
	}
	for _, side := range []*Side{r.First, r.Second} {
		if side != nil {
			f.Sites = append(f.Sites, SourceFrame(side.Stack))
			f.Backtraces = append(f.Backtraces, &Backtrace{Frames: side.Stack})
		}
	}
	return f
}

// AsFinding returns the crash as a Finding, which shares its parts. It is nil for a nil crash.
func (c *Crash) AsFinding() *Finding {
	if c == nil {
		return nil
	}
	f := &Finding{
		Id: c.Id, Kind: KindCrash, Fs: c.Fs, Title: c.Title, Group: c.Id, Confirmed: true,
		Sites: c.Sites, Backtraces: c.Backtraces, Console: c.Console, Interleaving: c.Interleaving,
	}
	for _, site := range c.Sites {
		f.Functions = append(f.Functions, site.Function)
	}
	f.SetRun(c.Request)
	return f
}

func (f *Finding) asCrash() *Crash {
	return &Crash{
		Id: f.Id, Fs: f.Fs, Title: f.Title, Sites: f.Sites, Backtraces: f.Backtraces, Console: f.Console,
		Interleaving: f.Interleaving,
		Request:      &RunRequested{RunId: f.RunId, Program: f.Program, Schedule: f.Schedule},
	}
}

// split returns the finding in the one of two forms that a message has for its kind.
func (f *Finding) split() (*Race, *Finding) {
	if f.GetRace() != nil {
		return f.Race, nil
	}
	return nil, f
}

// Event returns the event that records the finding in a ledger's journal.
func (f *Finding) Event() *Event {
	switch {
	case f.IsCrash():
		return &Event{Change: &Event_KernelCrashed{KernelCrashed: f.asCrash()}}
	case f.Race == nil:
		return &Event{Change: &Event_FindingSeen{FindingSeen: f}}
	case f.Confirmed:
		return &Event{Change: &Event_RaceConfirmed{RaceConfirmed: f.Race}}
	default:
		return &Event{Change: &Event_RacePredicted{RacePredicted: f.Race}}
	}
}

// Finding returns the finding of any kind that the event records, or nil.
func (e *Event) Finding() *Finding {
	return cmp.Or(e.Race().AsFinding(), e.GetKernelCrashed().AsFinding(), e.GetFindingSeen())
}

// AddFinding adds one of any kind.
func (a *RunAnalysed) AddFinding(f *Finding) {
	switch {
	case f.IsCrash():
		a.Crash = f.asCrash()
	case f.Race != nil:
		a.Races = append(a.Races, f.Race)
	default:
		a.Findings = append(a.Findings, f)
	}
}

// AllFindings returns those of every kind.
func (a *RunAnalysed) AllFindings() (findings []*Finding) {
	for _, race := range a.Races {
		findings = append(findings, race.AsFinding())
	}
	if a.Crash != nil {
		findings = append(findings, a.Crash.AsFinding())
	}
	return append(findings, a.Findings...)
}

// Recurrence returns the quarry as it happened in the run, or nil if it did not.
func (s *Sighting) Recurrence() *Finding { return cmp.Or(s.GetCollision().AsFinding(), s.GetFinding()) }

// Smallest returns the finding as it happens in the minimised program. It is nil for a nil m.
func (m *Minimised) Smallest() *Finding { return cmp.Or(m.GetRace().AsFinding(), m.GetFinding()) }

// SetSmallest is the inverse of Smallest.
func (m *Minimised) SetSmallest(f *Finding) { m.Race, m.Finding = f.split() }

// Found returns the file's finding, as it was found.
func (f *RaceFile) Found() *Finding { return cmp.Or(f.Race.AsFinding(), f.Finding) }

// SetFound is the inverse of Found.
func (f *RaceFile) SetFound(found *Finding) { f.Race, f.Finding = found.split() }

// FindingKind returns the kind of the finding that the quarry describes.
func (q *Quarry) FindingKind() string { return cmp.Or(q.Kind, KindDataRace) }
