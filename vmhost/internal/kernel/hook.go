package kernel

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

// A hook is one edit to the mirror of the kernel source. It is anchored on
// what the code says, not on a version or a line, and it moves no line, so
// that reports match the user's tree.
type hook struct {
	purpose string
	file    string
	edits   []edit // each must have a place
}

type edit struct{ pattern, replacement string }

// replace rewrites every match of pattern. The replacement may use $0, $1…
func replace(purpose, file, pattern, replacement string) hook {
	return hook{purpose, file, []edit{{pattern, replacement}}}
}

// before puts code ahead of every statement that matches pattern.
func before(purpose, file, pattern, code string) hook {
	return replace(purpose, file, pattern, code+" $0")
}

// onEntry puts code at the top of each of some functions, named with spaces between them.
func onEntry(purpose, file, functions, code string) hook {
	h := hook{purpose: purpose, file: file}
	for _, name := range strings.Fields(functions) {
		h.edits = append(h.edits, edit{`(?m)^(?:\w.*[ *])?` + name + `\([^;{]*\)\n\{`, "$0 " + code})
	}
	return h
}

// and adds the edits of another hook on the same file.
func (h hook) and(other hook) hook {
	h.edits = slices.Concat(h.edits, other.edits)
	return h
}

func (h hook) apply(text []byte) (_ []byte, placed bool) {
	for _, e := range h.edits {
		anchor := regexp.MustCompile(e.pattern)
		if !anchor.Match(text) {
			return nil, false
		}
		text = anchor.ReplaceAll(text, []byte(e.replacement))
	}
	return text, true
}

// A MissingHookError says that a kernel lacks the code that a hook attaches to.
type MissingHookError struct {
	Purpose, File string
}

func (e *MissingHookError) Error() string {
	return fmt.Sprintf("no place in %s for the hook on %s: use Linux 6.1 or 6.12, or port the hook (docs/guest.md)", e.File, e.Purpose)
}

// A reader returns a file of a kernel tree.
type reader func(name string) ([]byte, error)

// applyHooks returns the files that get a hook, with all their hooks in place. Its error names every one that has no place.
func applyHooks(hooks []hook, read reader) (map[string][]byte, error) {
	hooked := map[string][]byte{}
	var missing, failed error
	place := func(h hook) (placed bool) {
		text, known := hooked[h.file]
		if !known {
			var err error
			if text, err = read(h.file); err != nil {
				if !errors.Is(err, fs.ErrNotExist) {
					failed = err
				}
				return false
			}
		}
		if text, placed = h.apply(text); placed {
			hooked[h.file] = text
		}
		return placed
	}
	for _, h := range hooks {
		if !place(h) && !slices.ContainsFunc(standIns, func(other hook) bool { return other.purpose == h.purpose && place(other) }) {
			missing = errors.Join(missing, &MissingHookError{h.purpose, h.file})
		}
	}
	for _, h := range workarounds {
		place(h)
	}
	return hooked, errors.Join(failed, missing)
}
