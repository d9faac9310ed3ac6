package crash

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fsrace/fsrace/messages"
)

// A Signature is a crash's title in a form that holds from one build to the next. In place of a line's number it has
// a hash of the line's code, as in "WARNING: at fs/inode.c@5e0c1a drop_nlink", or nothing if that code is not known.
type Signature string

var (
	numberedLine = regexp.MustCompile(`([\w./-]+\.[chS]):(\d+)`)
	hashedLine   = regexp.MustCompile(`([\w./-]+\.[chS])@(\w+)`)
)

// SignatureOf reads a title with the sites of the kernel that crashed, which may be nil.
func SignatureOf(title string, sites *messages.SiteTable) Signature {
	title = strings.Join(strings.Fields(title), " ")
	return Signature(numberedLine.ReplaceAllStringFunc(title, func(place string) string {
		file, number, _ := strings.Cut(place, ":")
		file = path.Clean(file)
		for _, line := range linesOfFile(sites, file) {
			if strconv.Itoa(int(line.Line)) == number {
				return file + "@" + hashOf(line.Code())
			}
		}
		return file
	}))
}

func linesOfFile(sites *messages.SiteTable, file string) (lines []*messages.Frame) {
	name := slices.Index(sites.GetNames(), file)
	for i, of := range sites.GetLineFile() {
		if int(of) == name {
			lines = append(lines, &messages.Frame{Line: sites.LineNumber[i], Text: sites.LineText[i]})
		}
	}
	return lines
}

func hashOf(code string) string { return messages.ID(code)[:6] }

// Covers reports whether a crash of a later kernel, which has these sites, is this one. Two assertions
// of one function are two crashes, unless the earlier's line is gone, and so may only have been edited.
func (s Signature) Covers(later Signature, sites *messages.SiteTable) bool {
	if s.withoutLine() != later.withoutLine() {
		return false
	}
	return s == later || !s.hasLine() || !later.hasLine() || s.IsForeignTo(sites)
}

func (s Signature) hasLine() bool { return hashedLine.MatchString(string(s)) }

func (s Signature) withoutLine() string { return hashedLine.ReplaceAllString(string(s), "$1") }

// IsForeignTo reports whether the crash is at a line of code that a kernel does not have.
func (s Signature) IsForeignTo(sites *messages.SiteTable) bool {
	place := hashedLine.FindStringSubmatch(string(s))
	return place != nil && !slices.ContainsFunc(linesOfFile(sites, place[1]), func(line *messages.Frame) bool {
		return hashOf(line.Code()) == place[2]
	})
}

func (s Signature) isAtOneOf(lines []string) bool {
	place := hashedLine.FindStringSubmatch(string(s))
	return place != nil && slices.ContainsFunc(lines, func(code string) bool { return hashOf(code) == place[2] })
}
