package finding

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/textfile"
)

// A Suppression is one line of a user's file, in ThreadSanitizer's syntax.
type Suppression struct {
	Rule
	kind    string
	pattern pattern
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
		line, _ = textfile.CutRemark(line)
		kind, pattern, _ := strings.Cut(line, ":")
		kind, pattern = strings.TrimSpace(kind), strings.TrimSpace(pattern)
		switch place := fmt.Sprint(name, ":", i+1); {
		case strings.TrimSpace(line) == "" || slices.Contains(otherKinds, kind):
		case !slices.Contains(suppressionKinds, kind):
			return nil, fmt.Errorf("%s: %.40q is no kind of suppression: "+
				"put race:, race_top: or field: before the pattern", place, kind)
		case len(strings.Fields(pattern)) != 1 || strings.ContainsRune(pattern, utf8.RuneError):
			return nil, fmt.Errorf("%s: %s: needs one pattern with no spaces, such as ext4_mb_* or ^inode.i_state$",
				place, kind)
		default:
			suppressions = append(suppressions, Suppression{Rule{kind + ":" + pattern, place}, kind, compile(pattern)})
		}
	}
	return suppressions, err
}

// A pattern matches any part of a name. Only *, a leading ^ and a trailing $ are special.
type pattern struct {
	prefix, suffix string   // what its anchors tie to the ends of a name
	pieces         []string // what lies between those, in order
	exact          bool     // it has both anchors and no *, so its prefix is the whole name
}

func compile(text string) (p pattern) {
	text, atStart := strings.CutPrefix(text, "^")
	text, atEnd := strings.CutSuffix(text, "$")
	p.pieces = strings.Split(text, "*")
	p.exact = atStart && atEnd && len(p.pieces) == 1
	if atStart {
		p.prefix = p.pieces[0]
		p.pieces = p.pieces[1:]
	}
	if last := len(p.pieces) - 1; atEnd && !p.exact {
		p.suffix = p.pieces[last]
		p.pieces = p.pieces[:last]
	}
	return p
}

func (p pattern) matches(name string) bool {
	rest, starts := strings.CutPrefix(name, p.prefix)
	rest, ends := strings.CutSuffix(rest, p.suffix)
	if !starts || !ends || p.exact && rest != "" {
		return false
	}
	for _, piece := range p.pieces {
		_, after, found := strings.Cut(rest, piece)
		if !found {
			return false
		}
		rest = after
	}
	return true
}

// Matches reports whether the suppression hides a race.
func (s Suppression) Matches(race *messages.Race) bool {
	onField := race.Field != "" && s.pattern.matches(race.Field)
	if s.kind == "field" {
		return onField
	}
	isGlobal := !strings.Contains(race.Field, ".")
	return s.kind == "race" && onField && isGlobal ||
		s.matchesStack(race.First.Stack) || s.matchesStack(race.Second.Stack)
}

// The top of a stack is the enclosing function, with all that is inlined there.
func (s Suppression) matchesStack(stack []*messages.Frame) bool {
	for _, frame := range stack {
		if s.pattern.matches(frame.Function) || s.pattern.matches(frame.File) {
			return true
		}
		if s.kind == "race_top" && !frame.Inlined {
			break
		}
	}
	return false
}
