package workload

import (
	"context"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A shell script gets each command that it so much as mentions. One too many does no harm, and the shell names one
// that is missing.

var (
	shellComment = regexp.MustCompile(`(?m)(^|\s)#.*`)
	shellWord    = regexp.MustCompile(`[\w./+\[-]+`)
)

// What a command may add to the guest, with its libraries, and still be small.
const smallCommand = 12 << 20

func (r *root) mention(script string) {
	for _, word := range shellWord.FindAllString(shellComment.ReplaceAllString(script, "$1"), -1) {
		if _, known := r.mentioned[word]; !known {
			r.mentioned[word] = false
		}
	}
}

// lookUp is empty if a word is no command.
func (r *root) lookUp(word string) string {
	candidates := []string{word}
	if !strings.Contains(word, "/") {
		candidates = nil
		for _, folder := range r.path {
			candidates = append(candidates, filepath.Join(folder, word))
		}
	}
	for _, name := range candidates {
		name = filepath.Clean(name)
		allowed := filepath.IsAbs(name) && (!r.pathOnly || slices.Contains(r.path, filepath.Dir(name)))
		if _, err := exec.LookPath(name); allowed && err == nil {
			return name
		}
	}
	return ""
}

// addMentioned adds those that fit, and that need at most some more bytes each. It goes on to what they mention.
func (r *root) addMentioned(ctx context.Context, each int64) {
	tried := map[string]bool{}
	for len(tried) < len(r.mentioned) && ctx.Err() == nil {
		for _, word := range slices.Sorted(maps.Keys(r.mentioned)) {
			if !tried[word] && !r.mentioned[word] {
				r.mentioned[word] = r.addIfItFits(ctx, r.lookUp(word), each)
			}
			tried[word] = true
		}
	}
}

// addIfItFits adds all of a command or nothing. That may be no command of the script's at all, so nothing is an error.
func (r *root) addIfItFits(ctx context.Context, command string, room int64) (added bool) {
	if command == "" {
		return false
	}
	trial := *r
	trial.files, trial.limit = maps.Clone(r.files), min(r.limit, r.size+room)
	if trial.addProgram(ctx, command) != nil {
		return false
	}
	trial.limit = r.limit
	*r = trial
	return true
}
