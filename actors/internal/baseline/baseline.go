// Package baseline is what a team knows of a kernel's races, as a text file to commit.
//
// Each line stands alone, their order is of no account, and a line that is there twice counts
// once. So any merge of two baselines is a baseline, and one that keeps both sides loses nothing.
package baseline

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/textfile"
)

const (
	header = `# An fsrace baseline. docs/nightly.md has the format; "fsrace export --format baseline" renews it.`
	// That of every file system at once is a hundredth of this.
	maxSize = 64 << 20

	open, predicted = "open", "predicted"
	noField         = "-"
)

// verdicts has last what says the most.
var verdicts = slices.Concat([]string{predicted, open}, analysis.Verdicts)

// A Baseline knows nothing as its zero value.
type Baseline struct {
	races map[race]verdict
	locks map[guard]bool
	code  map[stamp]bool
}

type field struct{ fs, name string }

type race struct {
	field
	sides [2]string // such as write:ext4_setattr, sorted
}

type verdict struct{ word, note string }

// A guard says that a function always held a lock when it touched a field.
type guard struct {
	field
	lock, function string
}

// A stamp is the hash of one function of a file.
type stamp struct{ file, hash string }

func word(text string) string { return cmp.Or(strings.Join(strings.Fields(text), "_"), noField) }

func raceOf(r *messages.Race) race {
	key := race{field: field{r.Fs, word(r.Field)}}
	for i, side := range []*messages.Side{r.First, r.Second} {
		if key.sides[i] = "read:" + word(side.Function()); side.Writes() {
			key.sides[i] = "write:" + word(side.Function())
		}
	}
	slices.Sort(key.sides[:])
	return key
}

func (b *Baseline) init() {
	if b.races == nil {
		*b = Baseline{map[race]verdict{}, map[guard]bool{}, map[stamp]bool{}}
	}
}

// add keeps the verdict that says more.
func (b *Baseline) add(r race, v verdict) {
	if slices.Index(verdicts, v.word) >= slices.Index(verdicts, b.races[r].word) {
		b.races[r] = verdict{v.word, cmp.Or(v.note, b.races[r].note)}
	}
}

// Read takes in a file. An error names the line.
func (b *Baseline) Read(name string, r io.Reader) error {
	lines, err := textfile.LinesUpTo(name, r, maxSize)
	b.init()
	for i := 0; err == nil && i < len(lines); i++ {
		if problem := b.readLine(lines[i]); problem != "" {
			err = fmt.Errorf("%s:%d: %s", name, i+1, problem)
		}
	}
	return err
}

func (b *Baseline) readLine(line string) (problem string) {
	line, note, _ := strings.Cut(" "+strings.ReplaceAll(line, "\t", " "), " #")
	switch w := strings.Fields(line); {
	case len(w) == 0:
	case w[0] == "code" && len(w) > 2:
		for _, hash := range w[2:] {
			b.code[stamp{w[1], hash}] = true
		}
	case w[0] == "lock" && len(w) > 4:
		for _, function := range w[4:] {
			b.locks[guard{field{w[1], w[2]}, w[3], function}] = true
		}
	case w[0] == "race" && len(w) == 6 && isSide(w[3]) && isSide(w[4]):
		if !slices.Contains(verdicts, strings.ToLower(w[5])) {
			return fmt.Sprintf("%.40q is no verdict: write one of %s", w[5], strings.Join(verdicts, ", "))
		}
		b.add(race{field{w[1], w[2]}, [2]string{min(w[3], w[4]), max(w[3], w[4])}}, verdict{strings.ToLower(w[5]), strings.TrimSpace(note)})
	case strings.Trim(w[0], "<=>|") == "":
		return "a merge has left its marker: delete the markers, and keep the lines of both sides"
	default:
		return `this is no line of a baseline: write "race FS FIELD read:FUNCTION write:FUNCTION VERDICT # note", or give a file that "fsrace export --format baseline" wrote`
	}
	return ""
}

func isSide(text string) bool {
	return strings.HasPrefix(text, "read:") || strings.HasPrefix(text, "write:")
}

// Write writes the lines in order.
func (b *Baseline) Write(w io.Writer) error {
	lists := map[string][]string{}
	for s := range b.code {
		lists["code "+s.file] = append(lists["code "+s.file], s.hash)
	}
	for g := range b.locks {
		head := strings.Join([]string{"lock", g.fs, g.name, g.lock}, " ")
		lists[head] = append(lists[head], g.function)
	}
	for r, v := range b.races {
		lists[strings.Join([]string{"race", r.fs, r.name, r.sides[0], r.sides[1]}, " ")] = []string{strings.TrimSuffix(v.word+" # "+v.note, " # ")}
	}
	text := []string{header}
	for _, head := range slices.Sorted(maps.Keys(lists)) {
		slices.Sort(lists[head])
		text = append(text, head+" "+strings.Join(lists[head], " "))
	}
	_, err := fmt.Fprintln(w, strings.Join(text, "\n"))
	return err
}
