package kernel

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A hook lets the runtime see one thing that the kernel does.
type hook struct {
	subject string // unique, and as users are told of it
	edit    edit
}

// A hookSet says what a build does when a hook has no place, or does not compile there.
type hookSet struct {
	// Without one of these there is no guest, or a finding could be false. The build refuses.
	needed []hook
	// Without one of these the checker predicts races that then fail to collide. The build goes on, and says so.
	optional []hook
}

// ErrMissingHook marks a kernel that lacks the code that a needed hook attaches to.
var ErrMissingHook = errors.New("fsrace cannot run on this kernel yet")

// A place is a line of a file.
type place struct {
	file string
	line int
}

// hooked is a tree with its hooks in place.
type hooked struct {
	files  map[string][]byte // those that changed
	unseen []string          // the subjects of the optional hooks that are left out
	owners map[place]string  // the subject of the optional hook on each line that has one
}

// owner returns the subject of the optional hook that is in place on a line, if any is.
func (h hooked) owner(file string, line int) string {
	subject := h.owners[place{file, line}]
	if strings.HasPrefix(file, runtimeDir+"/planted") {
		subject = plantedCases
	}
	if slices.Contains(h.unseen, subject) {
		return ""
	}
	return subject
}

// apply places every hook but the optional ones whose subjects are skipped.
func (s hookSet) apply(read func(name string) []byte, skipped []string) (hooked, error) {
	d := &draft{read, map[string][]byte{}}
	var missing []string
	for _, h := range s.needed {
		if !h.edit.apply(d) {
			missing = append(missing, h.subject)
		}
	}
	if len(missing) > 0 {
		return hooked{}, fmt.Errorf("%w: it has no place for the hooks on %s, without which a finding could be false: "+
			"use a newer fsrace, or port them as docs/design/guest.md says", ErrMissingHook,
			strings.Join(missing, "; "))
	}
	result := hooked{owners: map[place]string{}}
	for _, h := range s.optional {
		earlier := &draft{read, maps.Clone(d.edited)}
		if slices.Contains(skipped, h.subject) || !h.edit.apply(d) {
			result.unseen = append(result.unseen, h.subject)
		}
		for file, text := range d.edited {
			for _, line := range changedLines(earlier.read(file), text) {
				result.owners[place{file, line}] = h.subject
			}
		}
	}
	result.files = d.edited
	return result, nil
}

func changedLines(before, after []byte) (lines []int) {
	if bytes.Equal(before, after) {
		return nil
	}
	old := bytes.Split(before, []byte("\n"))
	for i, line := range bytes.Split(after, []byte("\n")) {
		if i >= len(old) || !bytes.Equal(line, old[i]) {
			lines = append(lines, i+1)
		}
	}
	return lines
}
