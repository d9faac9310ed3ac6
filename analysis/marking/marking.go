// Package marking drafts the change for a race that needs only READ_ONCE and WRITE_ONCE. It goes by the text of a
// line, and refuses what it cannot be sure of. Whether the draft compiles and ends the race is for a replay to say.
package marking

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

var bitField = regexp.MustCompile(`:\s*\w+\s*[;,]`)

// Check says why marking would not do for a finding, if it would not.
func Check(f *messages.Finding) error {
	const word = 8
	switch race := f.Race; {
	case race == nil:
		return fmt.Errorf("it is a %s, and no data race", finding.Noun(f.Kind))
	case finding.SuggestsHarm(finding.Telling(f.Evidence)) || race.BothWrite:
		return errors.New("it has two writers or evidence of harm, which a mark would only hide")
	case race.Field == "":
		return errors.New("its field is not known")
	case bitField.MatchString(race.Declaration.GetText()):
		return errors.New("a bit field cannot be marked")
	case max(race.First.Size, race.Second.Size) > word:
		return errors.New("one side is a copy of more than a word")
	default:
		return nil
	}
}

// Plain returns the sides of a race that have no mark.
func Plain(race *messages.Race) []*messages.Side {
	return slices.DeleteFunc([]*messages.Side{race.First, race.Second}, func(s *messages.Side) bool {
		return trace.Flags(s.Flags).Has(trace.Marked)
	})
}

// Mark returns a source file with one side of a race on a field marked. Every line keeps its number.
func Mark(source, field string, side *messages.Side) (string, error) {
	at := messages.SourceFrame(side.Stack)
	lines := strings.SplitAfter(source, "\n")
	if at.Line == 0 || int(at.Line) > len(lines) || strings.Join(strings.Fields(lines[at.Line-1]), " ") != at.Text {
		return "", fmt.Errorf("%s is not as it was in the kernel that raced", at.Location())
	}
	before, line, after := lines[:at.Line-1], lines[at.Line-1], strings.Join(lines[at.Line:], "")
	var marked string
	if uses := usesOf(field, line); side.Writes() {
		marked = markWrite(line+after, uses)
	} else {
		marked = markReads(line, uses) + after
	}
	if marked == line+after {
		return "", fmt.Errorf("%s has no simple %s of %s: %s", at.Location(), side.Kind(), field, at.Text)
	}
	return strings.Join(before, "") + marked, nil
}

// A use is where an expression that ends in the field starts and ends.
type use struct{ from, to int }

// An operand is a name with any calls and indexes, which nest once.
const (
	brackets = `(?:\((?:[^()]|\([^()]*\))*\)|\[(?:[^\[\]]|\[[^\[\]]*\])*\])`
	operand  = `[A-Za-z_]\w*` + brackets + `*`
)

func usesOf(field, line string) (uses []use) {
	path := strings.Split(field, ".")
	member, isArray := strings.CutSuffix(path[len(path)-1], "[]")
	pattern := regexp.QuoteMeta(member) + `\b`
	if len(path) > 1 {
		pattern = `(?:` + operand + `(?:->|\.))+` + pattern
	}
	if isArray {
		pattern += brackets
	}
	// From each word, and not from each match's end: `f(a->x)->x` has two.
	expression := regexp.MustCompile(`^` + pattern)
	for _, word := range regexp.MustCompile(`\w+`).FindAllStringIndex(line, -1) {
		from := word[0]
		inner := len(uses) > 0 && from < uses[len(uses)-1].to
		if found := expression.FindString(line[from:]); found != "" && !inner && !notRead.MatchString(line[:from]) {
			uses = append(uses, use{from, from + len(found)})
		}
	}
	return uses
}

var (
	// What comes before a member, an address, or an expression that is marked already.
	notRead    = regexp.MustCompile(`(?:->|\.|(?:^|[(,=]\s*|return\s+)&|(?:_ONCE|data_race|sizeof)\()$`)
	assigned   = regexp.MustCompile(`^\s*(?:([-+*/%&|^]|<<|>>)?=([^=][^;]*);|(\+\+|--)\s*;)`)
	simpleTerm = regexp.MustCompile(`^[~-]?(?:` + operand + `(?:(?:->|\.)` + operand + `)*|\d\w*)$`)
)

func markReads(line string, uses []use) string {
	for _, u := range slices.Backward(uses) {
		if !assigned.MatchString(line[u.to:]) {
			line = line[:u.from] + "READ_ONCE(" + line[u.from:u.to] + ")" + line[u.to:]
		}
	}
	return line
}

// markWrite takes a statement that is one assignment. It may go on over more lines.
func markWrite(text string, uses []use) string {
	if len(uses) == 0 {
		return text
	}
	indent, target := text[:uses[0].from], text[uses[0].from:uses[0].to]
	match := assigned.FindStringSubmatch(text[uses[0].to:])
	if match == nil || strings.TrimSpace(indent) != "" {
		return text
	}
	operator, value, step := match[1], match[2], match[3]
	term := strings.TrimSpace(value)
	space := value[:len(value)-len(strings.TrimLeft(value, " \t\n"))]
	switch {
	case step != "":
		value = " " + target + " " + step[:1] + " 1"
	case operator != "" && simpleTerm.MatchString(term):
		value = " " + target + " " + operator + space + term
	case operator != "":
		value = " " + target + " " + operator + space + "(" + term + ")"
	}
	return indent + "WRITE_ONCE(" + target + "," + value + ");" + text[uses[0].to+len(match[0]):]
}
