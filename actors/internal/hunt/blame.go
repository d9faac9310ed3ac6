package hunt

import "slices"

// A Blame is what a patch has to do with a race or a crash.
type Blame string

// The first five are what the patch adds.
const (
	NewCrash       Blame = "new crash"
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
	return slices.Contains([]Blame{NewCrash, NewField, NewWriter, DroppedLock, DroppedMarking}, b)
}

// A Suspect is a race of the patched kernel.
type Suspect struct {
	InBase               Judgement // of its replay there
	NewWriter, NewReader bool      // a side of that kind is on a line that the base lacks
	FieldRaced           bool      // some race on its field has nothing to do with the patch
}

// Blame takes a lock or a marking in the base for proof, and an ordering, which may be luck, for none.
func (s Suspect) Blame() Blame {
	switch fixedBy := s.InBase.FixedBy; {
	case s.InBase.Verdict == StillRaces || s.InBase.Verdict == Inconclusive && len(fixedBy) == 0:
		return Old
	case slices.Contains(fixedBy, "marked"):
		return DroppedMarking
	case slices.Equal(fixedBy, []string{"locked"}):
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
