package analysis

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/textfile"
)

// A Suppression is one line of a user's file, in ThreadSanitizer's syntax.
type Suppression struct {
	Rule
	kind    string
	pattern *regexp.Regexp
}

var (
	suppressionKinds = []string{"race", "race_top", "field"}
	// ThreadSanitizer's kinds for other reports than races, which a shared file may have.
	otherKinds = []string{"mutex", "thread", "signal", "deadlock", "called_from_lib"}
)

// ParseSuppressions reads a suppression file. An error names the file and the line.
func ParseSuppressions(name string, r io.Reader) (suppressions []Suppression, err error) {
	lines, err := textfile.Lines(name, r)
	for i, line := range lines {
		line, _, _ = strings.Cut(line, "#")
		kind, pattern, _ := strings.Cut(line, ":")
		kind, pattern = strings.TrimSpace(kind), strings.TrimSpace(pattern)
		switch place := fmt.Sprint(name, ":", i+1); {
		case strings.TrimSpace(line) == "" || slices.Contains(otherKinds, kind):
		case !slices.Contains(suppressionKinds, kind):
			return nil, fmt.Errorf("%s: %.40q is no kind of suppression: put race:, race_top: or field: before the pattern", place, kind)
		case len(strings.Fields(pattern)) != 1 || pattern != strings.ToValidUTF8(pattern, ""):
			return nil, fmt.Errorf("%s: %s: needs one pattern with no spaces, such as ext4_mb_* or ^inode.i_state$", place, kind)
		default:
			suppressions = append(suppressions, Suppression{Rule{kind + ":" + pattern, place}, kind, compile(pattern)})
		}
	}
	return suppressions, err
}

// A pattern matches any part of a name. Only *, a leading ^ and a trailing $ are special.
func compile(pattern string) *regexp.Regexp {
	var prefix, suffix string
	if rest, anchored := strings.CutPrefix(pattern, "^"); anchored {
		prefix, pattern = "^", rest
	}
	if rest, anchored := strings.CutSuffix(pattern, "$"); anchored {
		suffix, pattern = "$", rest
	}
	return regexp.MustCompile(prefix + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + suffix)
}

// Matches reports whether the suppression hides a race.
func (s Suppression) Matches(race *messages.Race) bool {
	onField := race.Field != "" && s.pattern.MatchString(race.Field)
	if s.kind == "field" {
		return onField
	}
	isGlobal := !strings.Contains(race.Field, ".")
	return s.kind == "race" && onField && isGlobal || s.matchesStack(race.First.Stack) || s.matchesStack(race.Second.Stack)
}

// The top of a stack is the enclosing function, with all that is inlined there.
func (s Suppression) matchesStack(stack []*messages.Frame) bool {
	for _, frame := range stack {
		if s.pattern.MatchString(frame.Function) || s.pattern.MatchString(frame.File) {
			return true
		}
		if s.kind == "race_top" && !frame.Inlined {
			break
		}
	}
	return false
}
