package kernel

import (
	"maps"
	"regexp"
	"strings"
)

// An edit changes files of the mirror. It is anchored on what the code says, never on a version or a line, since
// distributions carry changes back. It moves no line, so that reports match the user's tree.
type edit interface {
	// apply changes nothing unless the edit has a place.
	apply(*draft) (placed bool)
}

// A draft is a tree with the edits so far.
type draft struct {
	original func(name string) []byte // nil if there is no such file
	edited   map[string][]byte
}

func (d *draft) read(name string) []byte {
	if text, edited := d.edited[name]; edited {
		return text
	}
	return d.original(name)
}

// replace rewrites every match of a pattern. The replacement may use $0, $1…
type replace struct{ file, pattern, replacement string }

func (r replace) apply(d *draft) bool {
	text := d.read(r.file)
	anchor := regexp.MustCompile(r.pattern)
	if text == nil || !anchor.Match(text) {
		return false
	}
	d.edited[r.file] = anchor.ReplaceAll(text, []byte(r.replacement))
	return true
}

// before puts code ahead of every statement that matches a pattern.
func before(file, pattern, code string) edit { return replace{file, pattern, code + " $0"} }

// onEntry puts code at the top of each of some functions, named with spaces between them.
func onEntry(file, functions, code string) edit {
	var edits all
	for name := range strings.FieldsSeq(functions) {
		edits = append(edits, replace{file, `(?m)^(?:\w.*[ *])?` + name + `\([^;{]*\n\{`, "$0 " + code})
	}
	return edits
}

// all makes every edit or none.
type all []edit

func (edits all) apply(d *draft) bool {
	trial := &draft{d.original, maps.Clone(d.edited)}
	for _, e := range edits {
		if !e.apply(trial) {
			return false
		}
	}
	d.edited = trial.edited
	return true
}

// either makes the first edit that has a place.
type either []edit

func (edits either) apply(d *draft) bool {
	for _, e := range edits {
		if e.apply(d) {
			return true
		}
	}
	return false
}

// absent changes nothing, and has a place in a tree whose file does not mention a word.
// As the last of either, it excuses a kernel that is older than what the others hook.
type absent struct{ file, word string }

func (a absent) apply(d *draft) bool { return !strings.Contains(string(d.read(a.file)), a.word) }

// ifPresent makes an edit where it has a place, and is content where it has none.
func ifPresent(e edit) edit { return either{e, all{}} }
