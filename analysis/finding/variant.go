package finding

import "github.com/fsrace/fsrace/messages"

// A Variant is a form of a finding that is confirmed on its own. A race has one for each two source lines, as one
// rule hides it or as none does, and between two writes or with a read: a fix has to cover each line, and only some
// are hidden or can lose an update. Other kinds have one.
type Variant struct {
	ID, HiddenBy string
	BothWrite    bool
	Lines        string
}

// VariantOf returns the variant that a finding is.
func VariantOf(f *messages.Finding) Variant {
	if f.Race != nil {
		return VariantOfRace(f.Race)
	}
	return Variant{ID: f.Id, HiddenBy: f.HiddenBy}
}

// VariantOfRace is VariantOf for a race that has not been made a Finding.
func VariantOfRace(race *messages.Race) Variant {
	return Variant{race.Id, race.HiddenBy, race.BothWrite, race.Lines}
}
