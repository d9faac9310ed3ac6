// Package syz reads and writes the file calls of syzkaller's text form:
//
//	r0 = openat(0xffffffffffffff9c, &AUTO='./file0\x00', 0x42, 0x1ff)
//	pwrite64(r0, &AUTO="a1b2c3d4", 0x4, 0x1000) (async)
package syz

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A line is one call, as it is written.
type line struct {
	result, name, variant string
	args                  []value
	async                 bool
	failNth               string // which of its allocations is to fail, if any
}

// A value is an argument, less its pointers: what a pointer leads to stands in its place.
type value struct {
	kind   kind
	number uint64
	name   string  // of a resource, a union's option or a placeholder
	data   []byte  // of a string
	parts  []value // of a struct, an array or a union
}

type kind uint8

const (
	absent kind = iota // nil, AUTO, or left out
	number
	resource
	blob
	group
	placeholder // only in templates
)

func numeric(n uint64) value { return value{kind: number, number: n} }

// isRaw reports whether syzkaller has squashed the value into bytes.
func (v value) isRaw() bool { return strings.HasPrefix(v.name, "ANY") }

// leaves flattens a value.
func (v value) leaves() (all []value) {
	if v.kind != group {
		return []value{v}
	}
	for _, part := range v.parts {
		all = append(all, part.leaves()...)
	}
	return all
}

// padded takes missing values for 0, as syzkaller does.
func padded(values []value, n int) []value {
	return slices.Concat(values, make([]value, max(0, n-len(values))))
}

// text joins the strings in a value, up to the first NUL.
func (v value) text() string {
	var all []byte
	for _, leaf := range v.leaves() {
		all = append(all, leaf.data...)
	}
	text, _, _ := strings.Cut(string(all), "\x00")
	return text
}

// Real programs nest a dozen deep.
const maxDepth = 100

// A scanner keeps its first error, and then has nothing left to scan.
type scanner struct {
	rest string
	err  error
}

func (s *scanner) fail(expected string) {
	if s.err == nil && s.rest == "" {
		s.err = fmt.Errorf("expected %s, and found the end of the line", expected)
	} else if s.err == nil {
		s.err = fmt.Errorf("expected %s, and found %.20q", expected, s.rest)
	}
	s.rest = ""
}

func (s *scanner) accept(token string) (found bool) {
	s.rest, found = strings.CutPrefix(strings.TrimSpace(s.rest), token)
	return found
}

func (s *scanner) expect(token string) {
	if !s.accept(token) {
		s.fail(token)
	}
}

func (s *scanner) word() string {
	s.accept("")
	rest := strings.TrimLeft(s.rest, "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")
	word := s.rest[:len(s.rest)-len(rest)]
	if word == "" {
		s.fail("a name or a number")
		return ""
	}
	s.rest = rest
	return word
}

// until skips to just after a closing mark, and returns what it skipped.
func (s *scanner) until(mark string) string {
	skipped, rest, found := strings.Cut(s.rest, mark)
	s.rest = rest
	if !found {
		s.fail(mark)
	}
	return skipped
}

func parseLine(text string) (l line, err error) {
	s := scanner{rest: text}
	l.name = s.word()
	if s.accept("=") {
		l.result = l.name
		l.name = s.word()
	}
	if s.accept("$") {
		l.variant = s.word()
	}
	s.expect("(")
	l.args = s.list(")", 0)
	if s.accept("(") {
		properties := strings.FieldsFunc(s.until(")"), func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
		l.async = slices.Contains(properties, "async")
		if i := slices.Index(properties, "fail_nth:"); i >= 0 && i+1 < len(properties) {
			l.failNth = properties[i+1]
		}
	}
	if !s.accept("#") && s.rest != "" {
		s.fail("the end of the line")
	}
	return l, s.err
}

func (s *scanner) list(end string, depth int) (values []value) {
	for s.err == nil {
		if s.accept(end) {
			break
		}
		if len(values) > 0 && !s.accept(",") {
			s.fail("a comma or " + end)
		}
		values = append(values, s.value(depth))
	}
	return values
}

func (s *scanner) value(depth int) value {
	depth++
	switch {
	case depth > maxDepth:
		s.rest = ""
		s.err = errors.New("the arguments nest too deeply")
		return value{}
	case s.accept("&"):
		return s.pointee(depth)
	case s.accept("<"): // the kernel stores a resource here
		s.until("=>")
		return s.value(depth)
	case s.accept("{"):
		return value{kind: group, parts: s.list("}", depth)}
	case s.accept("["):
		return value{kind: group, parts: s.list("]", depth)}
	case s.accept("@"):
		union := value{kind: group, name: s.word()}
		if s.accept("=") {
			union.parts = []value{s.value(depth)}
		}
		return union
	case s.accept("'"):
		return s.sized(s.quoted())
	case s.accept(`"`):
		return s.sized(s.hex())
	case s.accept("$"):
		return value{kind: placeholder, name: s.word()}
	default:
		return s.scalar()
	}
}

func (s *scanner) pointee(depth int) value {
	if s.accept("(") {
		s.until(")")
	} else if !s.accept("AUTO") {
		s.fail("AUTO or an address")
	}
	if !s.accept("=") {
		return value{}
	}
	s.accept("ANY=")
	return s.value(depth)
}

func (s *scanner) scalar() value {
	before := s.rest
	word := s.word()
	if n, err := strconv.ParseUint(word, 0, 64); err == nil {
		return numeric(n)
	}
	if word == "nil" || word == "AUTO" {
		return value{}
	}
	if !strings.HasPrefix(word, "r") {
		s.rest = before
		s.fail("a number, a result such as r0, a string or a pointer")
	}
	for s.accept("/") || s.accept("+") {
		s.word()
	}
	return value{kind: resource, name: word}
}

// sized reads the size that may follow a string.
func (s *scanner) sized(data []byte) value {
	if s.accept("/") {
		s.word()
	}
	return value{kind: blob, data: data}
}

// hex keeps nothing of a compressed image, which starts with $.
func (s *scanner) hex() []byte {
	digits := s.until(`"`)
	data, err := hex.DecodeString(digits)
	if err != nil && !strings.HasPrefix(digits, "$") {
		s.rest = digits
		s.fail("pairs of hexadecimal digits")
	}
	return data
}

func (s *scanner) quoted() (data []byte) {
	for !strings.HasPrefix(s.rest, "'") {
		quote := byte('\'')
		if strings.HasPrefix(s.rest, `\"`) {
			quote = '"'
		}
		char, wide, rest, err := strconv.UnquoteChar(s.rest, quote)
		if err != nil {
			s.fail(`a character, an escape such as \x00, or '`)
			return data
		}
		s.rest = rest
		if wide {
			data = append(data, string(char)...)
		} else {
			data = append(data, byte(char))
		}
	}
	s.expect("'")
	return data
}
