// Package text is the form of programs that people read and write:
//
//	1: fd1 = open("a", O_RDWR|O_CREAT, 0644)
//	2: write(fd1, 4096)
//
// docs/reference/programs.md describes it.
package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/spec"
)

// Format returns a line for each call.
func Format(p prog.Prog) (lines []string) {
	names := map[*prog.Call]string{}
	counts := map[string]int{}
	for _, call := range p {
		if call.Syscall.Returns != 0 {
			kind := "fd"
			if call.Syscall.Returns == spec.Mapping {
				kind = "map"
			}
			counts[kind]++
			names[call] = fmt.Sprint(kind, counts[kind])
		}
		lines = append(lines, FormatCall(call, names))
	}
	return lines
}

// FormatCall returns the line of one call, given the names of results.
func FormatCall(call *prog.Call, names map[*prog.Call]string) string {
	line := fmt.Sprintf("%d: ", call.Thread+1)
	if names[call] != "" {
		line += names[call] + " = "
	}
	var args []string
	for _, arg := range call.Args {
		args = append(args, formatArg(arg, names))
	}
	return fmt.Sprintf("%s%s(%s)", line, call.Syscall.Name, strings.Join(args, ", "))
}

func formatArg(arg prog.Arg, names map[*prog.Call]string) string {
	switch {
	case arg.Kind == spec.Descriptor:
		return names[arg.From]
	case arg.IsText():
		return strconv.Quote(arg.Text)
	case arg.Kind == spec.Flags:
		return formatFlags(arg)
	case arg.Octal:
		return fmt.Sprintf("%#o", arg.Number)
	default:
		return fmt.Sprint(arg.Number)
	}
}

func formatFlags(arg prog.Arg) string {
	var words []string
	rest := arg.Number
	for _, flag := range arg.AnyOf {
		if rest&flag.Value == flag.Value {
			words = append(words, flag.Name)
			rest &^= flag.Value
		}
	}
	i := slices.IndexFunc(arg.OneOf, func(c spec.Constant) bool { return c.Value == rest && c.Name != "0" })
	if i >= 0 {
		words = slices.Insert(words, 0, arg.OneOf[i].Name)
	} else if rest != 0 || len(words) == 0 {
		words = append(words, fmt.Sprint(rest))
	}
	return strings.Join(words, "|")
}

// Usage returns how a system call is written, such as "write(fd, count)".
func Usage(s *spec.Syscall) string {
	var params []string
	for _, param := range s.Arguments {
		params = append(params, param.Name)
	}
	return fmt.Sprintf("%s(%s)", s.Name, strings.Join(params, ", "))
}
