package verdict

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/messages"
)

// A Blame is what a patch has to do with a finding.
type Blame string

// The first five are what the patch adds.
const (
	New            Blame = "new" // harm
	NewField       Blame = "new field"
	NewWriter      Blame = "new writer"
	DroppedLock    Blame = "dropped lock"
	DroppedMarking Blame = "dropped marking"
	NewReader      Blame = "new reader" // of a field that always raced
	Unclear        Blame = "unclear"    // its lines are old, and the base's runs did not show whether it is
	Overlooked     Blame = "overlooked" // a baseline lacks it, and its code is as it was
	Old            Blame = "old"
)

// Fails reports whether the patch is to be refused for it.
func (b Blame) Fails() bool {
	return slices.Contains([]Blame{New, NewField, NewWriter, DroppedLock, DroppedMarking}, b)
}

// Of returns the blame as it is printed for a finding, such as "new crash".
func (b Blame) Of(found *messages.Finding) string {
	if found.Harmful() {
		return string(b) + " " + found.Kind
	}
	return string(b)
}

// A Blamed is a finding with its blame.
type Blamed struct {
	finding.Entry
	Blame  Blame
	Commit string // of a series, the one that touched its line, if that is known
}

// A Suspect is what is known of a finding of a patched kernel, from replays in its base or from a baseline.
type Suspect struct {
	Harmful   bool
	InBase    bool // the base has it too
	Unchanged bool // no code that it could come from has changed

	// Of harm.
	Absent bool // the base lacks its line, or has been shown not to have it

	// Of a race.
	Guards               []string // the kinds that keep its two sides apart in the base
	NewWriter, NewReader bool     // a side of that kind is on a line that the base lacks
	FieldRaced           bool     // some race on its field has nothing to do with the patch
}

// Blame takes a lock or a marking in the base for proof, and an ordering, which may be luck, for none.
func (s Suspect) Blame() Blame {
	switch {
	case s.InBase:
		return Old
	case s.Unchanged:
		return Overlooked
	case s.Harmful && s.Absent:
		return New
	case slices.Contains(s.Guards, race.Marked):
		return DroppedMarking
	case slices.Equal(s.Guards, []string{race.Locked}):
		return DroppedLock
	case !s.NewWriter && !s.NewReader:
		return Unclear
	case !s.FieldRaced:
		return NewField
	case s.NewWriter:
		return NewWriter
	default:
		return NewReader
	}
}
