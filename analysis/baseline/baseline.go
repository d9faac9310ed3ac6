// Package baseline is what a team knows of a kernel's findings, as a text file to commit.
//
// Each line stands alone, their order is of no account, and a line that is there twice counts
// once. So any merge of two baselines is a baseline, and one that keeps both sides loses nothing.
package baseline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages"
)

const (
	open, predicted = "open", "predicted"
	noField         = "-"
)

// verdicts has last what says the most.
var verdicts = slices.Concat([]string{predicted, open}, finding.Verdicts)

// A Baseline knows nothing as its zero value.
type Baseline struct {
	races  map[raceKey]remark
	locks  map[guard]bool
	code   map[stamp]bool
	builds map[string]bool
	harms  map[harm]string // their notes
}

type field struct{ fs, name string }

type raceKey struct {
	field
	sides [2]string // such as write:ext4_setattr, sorted
}

// A remark is what the baseline says of a race.
type remark struct{ verdict, note string }

// A guard says that a function always held a lock when it touched a field.
type guard struct {
	field
	lock, function string
}

// A stamp is the hash of one function of a file.
type stamp struct{ file, hash string }

func word(text string) string { return cmp.Or(strings.Join(strings.Fields(text), "_"), noField) }

func raceOf(r *messages.Race) raceKey {
	key := raceKey{field: field{r.Fs, word(r.Field)}}
	for i, side := range []*messages.Side{r.First, r.Second} {
		access := "read:"
		if side.Writes() {
			access = "write:"
		}
		key.sides[i] = access + word(side.Function())
	}
	slices.Sort(key.sides[:])
	return key
}

func (b *Baseline) init() {
	if b.races == nil {
		*b = Baseline{
			races: map[raceKey]remark{}, locks: map[guard]bool{}, code: map[stamp]bool{},
			builds: map[string]bool{}, harms: map[harm]string{},
		}
	}
}

// add keeps the verdict that says more, and both notes.
func (b *Baseline) add(r raceKey, v remark) {
	old := b.races[r]
	if slices.Index(verdicts, v.verdict) < slices.Index(verdicts, old.verdict) {
		v.verdict = old.verdict
	}
	b.races[r] = remark{v.verdict, joinNotes(old.note, v.note)}
}

func joinNotes(older, newer string) string {
	switch {
	case strings.Contains(older, newer):
		return older
	case strings.Contains(newer, older):
		return newer
	default:
		return older + "; " + newer
	}
}
