// Package csource writes a program as one C file, which needs nothing of fsrace.
package csource

import (
	_ "embed"
	"fmt"
	"io"
	"strings"
	"text/template"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/text"
	"github.com/fsrace/fsrace/messages"
)

//go:embed reproducer.c.in
var source string

var reproducer = template.Must(template.New("").Funcs(template.FuncMap{"comment": comment}).Parse(source))

// A function is one call of the program.
type function struct {
	Number, Thread int
	Text           string
	After          []int
	Body           []string
}

// Write writes a C program that runs p again and again, each time in a new folder that setUp has filled.
func Write(w io.Writer, heading []string, setUp, p prog.Prog) error {
	threads := 0
	for _, call := range p {
		threads = max(threads, call.Thread+1)
	}
	before := functions(setUp, 0)
	return reproducer.Execute(w, struct {
		Heading      []string
		SetUp, Calls []function
		Threads, All int
	}{heading, before, functions(p, len(before)), max(threads, 1), max(len(setUp)+len(p), 1)})
}

func functions(p prog.Prog, first int) (all []function) {
	lines := text.Format(p)
	for i, in := range p.Flatten() {
		f := function{Number: first + i, Thread: int(in.Thread), Text: lines[i]}
		for _, earlier := range in.After {
			f.After = append(f.After, first+int(earlier))
		}
		for step, action := range in.Actions {
			if action.CleansUp {
				f.Body = append(f.Body, expression(action, first)+";")
			} else {
				f.Body = append(f.Body, fmt.Sprintf("STEP(%d, %s);", step, expression(action, first)))
			}
			if action.Op == messages.Op_OP_REPEAT {
				f.Body = append(append([]string{"again:"}, f.Body...), "if (c->result > 0) goto again;")
			}
		}
		all = append(all, f)
	}
	return all
}

// The helpers that these name are in reproducer.c.in.
var operations = map[messages.Op]string{
	messages.Op_OP_COPY:      "copy",
	messages.Op_OP_STORE:     "store",
	messages.Op_OP_LOAD:      "load",
	messages.Op_OP_ADD:       "ADD",
	messages.Op_OP_XOR:       "XOR",
	messages.Op_OP_PRINT:     "print",
	messages.Op_OP_REPEAT:    "REPEAT",
	messages.Op_OP_CUT_POWER: "NO_POWER_CUT",
}

func expression(action *messages.Action, first int) string {
	name := operations[action.Op]
	var args []string
	if action.Op == messages.Op_OP_SYSCALL {
		name = "SYS"
		args = []string{fmt.Sprint(action.Syscall)}
	}
	for _, o := range action.Operands {
		args = append(args, operand(o, first))
	}
	return name + "(" + strings.Join(args, ", ") + ")"
}

func operand(o *messages.Operand, first int) string {
	switch value := o.Value.(type) {
	case *messages.Operand_Result:
		return fmt.Sprintf("or_invalid(results[%d])", first+int(value.Result))
	case *messages.Operand_Data:
		return "(long)" + literal(value.Data)
	case *messages.Operand_Buffer:
		return "(long)c->buffer"
	case *messages.Operand_Frame:
		return fmt.Sprintf("(long)&c->frame[%d]", value.Frame)
	case *messages.Operand_Earlier:
		return fmt.Sprintf("or_invalid(c->earlier[%d])", value.Earlier)
	case *messages.Operand_Round:
		return "c->round"
	default:
		if n := int64(o.GetConstant()); n > -4096 && n <= 4096 {
			return fmt.Sprint(n)
		}
		return fmt.Sprintf("%#xUL", o.GetConstant())
	}
}

// literal is writable, as the executor's strings are. Octal escapes end after three digits, whatever follows.
func literal(data []byte) string {
	var escaped strings.Builder
	for _, b := range []byte(strings.TrimSuffix(string(data), "\x00")) {
		if b < ' ' || b > '~' || strings.ContainsRune(`"\?`, rune(b)) {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return `(char[]){"` + escaped.String() + `"}`
}

// comment keeps a user's text from ending the comment that it is in.
func comment(text string) string {
	return strings.NewReplacer("*/", "* /", "/*", "/ *", "??", "? ?").Replace(strings.Join(strings.Fields(text), " "))
}
