package baseline

import (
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
)

// Read takes in a file. An error names the line.
func (b *Baseline) Read(name string, r io.Reader) error {
	lines, err := textfile.LinesUpTo(name, r, maxSize)
	if err != nil {
		return err
	}
	b.init()
	for i, line := range lines {
		if problem := b.readLine(line); problem != "" {
			return fmt.Errorf("%s:%d: %s", name, i+1, problem)
		}
	}
	return nil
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
	case kind != messages.KindDataRace && analysis.Knows(kind) && len(w) > 2:
		b.addHarm(harmOf(kind, w[1], strings.Join(w[2:], " "), nil), note)
	case kind == "lock" && len(w) > 4:
		for _, function := range w[4:] {
			b.locks[guard{field{w[1], w[2]}, w[3], function}] = true
		}
	case kind == "race" && len(w) == 6 && sideOf(w[3]) != "" && sideOf(w[4]) != "":
		if !slices.Contains(verdicts, strings.ToLower(w[5])) {
			return fmt.Sprintf("%.40q is no verdict: write one of %s", w[5], strings.Join(verdicts, ", "))
		}
		first, second := sideOf(w[3]), sideOf(w[4])
		key := raceKey{field{w[1], w[2]}, [2]string{min(first, second), max(first, second)}}
		b.add(key, remark{strings.ToLower(w[5]), note})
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
		lists[head] = []string{withNote(v.verdict, v.note)}
	}
	for h, note := range b.harms {
		lists[withNote(h.kind+" "+h.fs+" "+string(h.signature), note)] = nil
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
