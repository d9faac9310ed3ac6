package textfile

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Plain undoes what a word processor, a web page or an input method does to a line of names: it gives
// ASCII for any dash, space or full-width form, and drops what is invisible. It is not for free text.
func Plain(line string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Dash, r):
			return '-'
		case unicode.IsSpace(r):
			return ' '
		case unicode.Is(unicode.Cf, r):
			return -1
		default:
			return r
		}
	}, norm.NFKC.String(line))
}

// CutRemark parts a line at its first #. What comes before is made Plain, and the remark stays as it was typed.
func CutRemark(line string) (words, remark string) {
	if i := strings.IndexAny(line, "#＃"); i >= 0 {
		remark = strings.TrimLeft(line[i:], "#＃")
		line = line[:i]
	}
	return Plain(line), strings.TrimSpace(remark)
}
