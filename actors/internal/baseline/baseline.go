// Package baseline is what a team knows of a kernel's races and crashes, as a text file to commit.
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
	races   map[race]verdict
	locks   map[guard]bool
	code    map[stamp]bool
	builds  map[string]bool
	crashes map[crash]string // their notes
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
		*b = Baseline{
			races: map[race]verdict{}, locks: map[guard]bool{}, code: map[stamp]bool{},
			builds: map[string]bool{}, crashes: map[crash]string{},
		}
	}
}

// add keeps the verdict that says more, and both notes.
func (b *Baseline) add(r race, v verdict) {
	old := b.races[r]
	if slices.Index(verdicts, v.word) < slices.Index(verdicts, old.word) {
		v.word = old.word
	}
	b.races[r] = verdict{v.word, joinNotes(old.note, v.note)}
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
	line, note := textfile.CutRemark(line)
	w := strings.Fields(line)
	if len(w) == 0 {
		return ""
	}
	switch kind := strings.ToLower(w[0]); {
	case kind == "code" && len(w) > 2:
		for _, hash := range w[2:] {
			b.code[stamp{w[1], hash}] = true
		}
	case kind == "build" && len(w) == 2:
		b.builds[w[1]] = true
	case kind == "crash" && len(w) > 2:
		b.addCrash(crashOf(w[1], strings.Join(w[2:], " "), nil), note)
	case kind == "lock" && len(w) > 4:
		for _, function := range w[4:] {
			b.locks[guard{field{w[1], w[2]}, w[3], function}] = true
		}
	case kind == "race" && len(w) == 6 && sideOf(w[3]) != "" && sideOf(w[4]) != "":
		if !slices.Contains(verdicts, strings.ToLower(w[5])) {
			return fmt.Sprintf("%.40q is no verdict: write one of %s", w[5], strings.Join(verdicts, ", "))
		}
		first, second := sideOf(w[3]), sideOf(w[4])
		key := race{field{w[1], w[2]}, [2]string{min(first, second), max(first, second)}}
		b.add(key, verdict{strings.ToLower(w[5]), note})
	case strings.Trim(w[0], "<=>|") == "":
		return "a merge has left its marker: delete the markers, and keep the lines of both sides"
	default:
		return fmt.Sprintf(`this is no line of a baseline (%.40q): write "race FS FIELD read:FUNCTION write:FUNCTION `+
			`VERDICT # note" or "crash FS TITLE", or give a file that "fsrace export --format baseline" wrote`, line)
	}
	return ""
}

// sideOf returns a side as it is written, such as read:f, or "" if the text is none.
func sideOf(text string) string {
	access, function, found := strings.Cut(text, ":")
	access = strings.ToLower(access)
	if !found || access != "read" && access != "write" {
		return ""
	}
	return access + ":" + function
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
		head := strings.Join([]string{"race", r.fs, r.name, r.sides[0], r.sides[1]}, " ")
		lists[head] = []string{withNote(v.word, v.note)}
	}
	for c, note := range b.crashes {
		lists[withNote("crash "+c.fs+" "+string(c.signature), note)] = nil
	}
	for id := range b.builds {
		lists["build "+id] = nil
	}
	text := []string{header}
	for _, head := range slices.Sorted(maps.Keys(lists)) {
		slices.Sort(lists[head])
		text = append(text, strings.Join(append([]string{head}, lists[head]...), " "))
	}
	_, err := fmt.Fprintln(w, strings.Join(text, "\n"))
	return err
}

func withNote(text, note string) string { return strings.TrimSuffix(text+" # "+note, " # ") }
