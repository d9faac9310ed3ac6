package debuginfo

import (
	"regexp"
	"slices"
	"strings"
)

var (
	commentMarks = regexp.MustCompile(`(?m)/\*+|\*+/|^\s*\*+/?|//`)
	docName      = regexp.MustCompile(`^@\w+: ?`)
)

// prose joins the lines of a comment, without its marks.
func prose(lines []string) string {
	return docName.ReplaceAllString(squeeze(commentMarks.ReplaceAllString(strings.Join(lines, "\n"), "")), "")
}

// declared returns the code of a line, counted from 1, and the comment that
// follows it or stands right above it.
func declared(lines []string, number int) (code, comment string) {
	if number < 1 || number > len(lines) {
		return "", ""
	}
	line := lines[number-1]
	below := lines[number:]
	if code, rest, found := strings.Cut(line, "//"); found {
		return squeeze(code), squeeze(rest)
	}
	code, rest, found := strings.Cut(line, "/*")
	if !found {
		return squeeze(line), prose(commentAbove(lines, number))
	}
	if strings.Contains(rest, "*/") {
		return squeeze(code), prose([]string{rest})
	}
	end := slices.IndexFunc(below, func(l string) bool { return strings.Contains(l, "*/") })
	return squeeze(code), prose(append([]string{rest}, below[:end+1]...))
}

// commentAbove returns the block comment that ends right above a line and has its lines to itself.
func commentAbove(lines []string, number int) []string {
	above := lines[:max(0, min(number-1, len(lines)))]
	if len(above) == 0 || !strings.HasSuffix(strings.TrimSpace(above[len(above)-1]), "*/") {
		return nil
	}
	for i, line := range slices.Backward(above) {
		if code, _, opens := strings.Cut(line, "/*"); opens && strings.TrimSpace(code) == "" {
			return above[i:]
		} else if opens {
			break
		}
	}
	return nil
}

// kernelDoc returns what the comment above a struct says of one member.
func kernelDoc(lines []string, structLine int, member string) string {
	doc := commentAbove(lines, structLine)
	start := slices.IndexFunc(doc, func(l string) bool { return strings.Contains(l, "@"+member+":") })
	if start < 0 {
		return ""
	}
	end := start + 1
	for end < len(doc) && prose(doc[end:end+1]) != "" && !strings.Contains(doc[end], "* @") {
		end++
	}
	return prose(doc[start:end])
}
