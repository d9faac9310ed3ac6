package text

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/spec"
)

// A token is a string, a word or number, a comment, or any other one character.
var token = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\w+|#.*|[^\s\p{Z}]`)

// Parse reads a program. An error starts with the file's name and the line.
func Parse(name string, lines []string) (prog.Prog, error) {
	var p prog.Prog
	descriptors := map[string]*prog.Call{}
	for i, content := range lines {
		l := line{token.FindAllString(content, -1), descriptors}
		if last := len(l.tokens) - 1; last >= 0 && l.tokens[last][0] == '#' {
			l.tokens = l.tokens[:last]
		}
		if len(l.tokens) == 0 {
			continue
		}
		call, err := l.call()
		if err == nil {
			p = append(p, call)
			err = p.CheckSize()
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, i+1, err)
		}
	}
	if len(p) == 0 {
		return nil, fmt.Errorf(`%s: no calls: write one a line, such as 1: mkdir("d", 0755)`, name)
	}
	return p, nil
}

type line struct {
	tokens      []string
	descriptors map[string]*prog.Call
}

// next returns "" at the end of the line.
func (l *line) next() (token string) {
	if len(l.tokens) > 0 {
		token, l.tokens = l.tokens[0], l.tokens[1:]
	}
	return token
}

func (l *line) accept(token string) bool {
	return len(l.tokens) > 0 && l.tokens[0] == token && l.next() != ""
}

func describe(token string) string {
	if token == "" {
		return "the end of the line"
	}
	return fmt.Sprintf("%.40q", token)
}

func (l *line) call() (*prog.Call, error) {
	thread, err := strconv.Atoi(l.next())
	if err != nil || !l.accept(":") {
		return nil, errors.New(`a line starts with its thread and a colon, as in 1: mkdir("d", 0755)`)
	}
	result, name := "", l.next()
	if l.accept("=") {
		result, name = name, l.next()
	}
	call := &prog.Call{Thread: thread - 1, Syscall: spec.Find(name)}
	if call.Syscall == nil {
		return nil, fmt.Errorf("%s is not a known call: `fsrace run --help` lists them", describe(name))
	}
	if err := l.arguments(call); err != nil {
		return nil, fmt.Errorf("%w: write %s", err, Usage(call.Syscall))
	}
	if l.accept(";"); len(l.tokens) > 0 {
		return nil, fmt.Errorf("%s follows the call: write one call a line, and start a comment with #", describe(l.next()))
	}
	if result != "" && call.Syscall.Returns == 0 {
		return nil, fmt.Errorf("%s returns no descriptor: remove %q", name, result+" =")
	} else if result != "" {
		l.descriptors[result] = call
	}
	return call, call.Check()
}

func (l *line) arguments(call *prog.Call) error {
	if !l.accept("(") {
		return fmt.Errorf("expected ( and found %s", describe(l.next()))
	}
	for i, param := range call.Syscall.Arguments() {
		if i > 0 && !l.accept(",") {
			return fmt.Errorf("expected a comma and the %s, and found %s", param.Name, describe(l.next()))
		}
		arg, err := l.argument(param)
		if err != nil {
			return err
		}
		call.Args = append(call.Args, arg)
	}
	if !l.accept(")") {
		return fmt.Errorf("expected ) and found %s", describe(l.next()))
	}
	return nil
}

func (l *line) argument(param spec.Param) (arg prog.Arg, err error) {
	arg.Param = param
	switch token := l.next(); {
	case param.Kind == spec.Descriptor:
		if arg.From = l.descriptors[token]; arg.From == nil {
			err = fmt.Errorf("%s is not a descriptor from an earlier line", describe(token))
		}
	case arg.IsText():
		if arg.Text, err = strconv.Unquote(token); err != nil {
			err = fmt.Errorf("expected the %s in straight double quotes, and found %s", param.Name, describe(token))
		}
	default:
		for arg.Number, err = value(param, token); err == nil && l.accept("|"); {
			var flag int64
			flag, err = value(param, l.next())
			arg.Number |= flag
		}
	}
	return arg, err
}

func value(param spec.Param, token string) (int64, error) {
	if n, err := strconv.ParseInt(token, 0, 64); err == nil {
		return n, nil
	}
	allowed := []string{"a number"}
	for _, constant := range slices.Concat(param.OneOf, param.AnyOf) {
		if constant.Name == token {
			return constant.Value, nil
		}
		if constant.Name != "0" {
			allowed = append(allowed, constant.Name)
		}
	}
	return 0, fmt.Errorf("expected the %s (%s), and found %s", param.Name, strings.Join(slices.Compact(allowed), ", "), describe(token))
}
