// Package change says how the code of one build of the kernel differs from that of another.
package change

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

// A Change is how one kernel's code differs from its base's. It is read from the two
// builds and not from the text, so a change to a header counts in each function that it reaches.
type Change struct {
	Functions []string            // that are new or differ, sorted
	grown     map[string]bool     // those with a line that they did not have
	edited    map[string][]string // of each that differs: the functions in it whose lines do, if any
	renamed   map[string]string
	base      map[string]*messages.Body
}

// Between compares two kernels. A comment or a shift of lines changes nothing.
func Between(base, head *messages.SiteTable) *Change {
	c := &Change{
		grown: map[string]bool{}, edited: map[string][]string{}, renamed: map[string]string{}, base: base.Bodies(),
	}
	now := head.Bodies()
	gone := slices.DeleteFunc(slices.Sorted(maps.Keys(c.base)), func(name string) bool { return now[name] != nil })
	for _, name := range slices.Sorted(maps.Keys(now)) {
		body, old := now[name], c.base[name]
		if old == nil {
			c.renamed[name] = c.closest(body, gone)
		}
		if old == nil || old.Size != body.Size || !maps.EqualFunc(old.Parts, body.Parts, slices.Equal) {
			c.Functions = append(c.Functions, name)
			c.edited[name] = editedParts(old, body)
			c.grown[name] = slices.ContainsFunc(body.Lines, func(line string) bool { return !c.had(name, line) })
		}
	}
	return c
}

// editedParts leaves out a function that is newly inlined, since its caller is among them.
func editedParts(old, body *messages.Body) (parts []string) {
	if old == nil {
		return nil
	}
	for part, lines := range body.Parts {
		if before, had := old.Parts[part]; had && !slices.Equal(before, lines) {
			parts = append(parts, part)
		}
	}
	return parts
}

// Has reports whether a site is in changed code, given its frames. The compiler may have inlined
// the edited function into a large one, such as that of all writes, whose other parts do not count.
func (c *Change) Has(frames []*messages.Frame) bool {
	if len(frames) == 0 {
		return false
	}
	parts, changed := c.edited[frames[len(frames)-1].Function]
	return changed && (len(parts) == 0 ||
		slices.ContainsFunc(frames, func(frame *messages.Frame) bool { return slices.Contains(parts, frame.Function) }))
}

// closest returns the function that had the most of a new one's lines, if any had over half.
func (c *Change) closest(body *messages.Body, gone []string) (closest string) {
	most := len(body.Lines) / 2
	for _, name := range gone {
		isNew := func(line string) bool { return !slices.Contains(c.base[name].Lines, line) }
		kept := slices.DeleteFunc(slices.Clone(body.Lines), isNew)
		if len(kept) > most {
			closest, most = name, len(kept)
		}
	}
	return closest
}

func (c *Change) oldName(function string) string { return cmp.Or(c.renamed[function], function) }

var identifier = regexp.MustCompile(`\w+`)

// InBase returns a quarry with its functions named as the base names them. That of a race
// has no id, so that a race of the same functions at other lines is not taken for it.
func (c *Change) InBase(quarry *messages.Quarry) *messages.Quarry {
	q := proto.CloneOf(quarry)
	q.Signature = identifier.ReplaceAllStringFunc(q.Signature, c.oldName)
	for i, function := range q.Functions {
		q.Functions[i] = c.oldName(function)
	}
	for _, place := range q.Places {
		place.Function = c.oldName(place.Function)
	}
	for _, side := range q.Sides {
		side.Function = c.oldName(side.Function)
		q.Race = ""
	}
	return q
}

// Unchanged returns the functions of a stack that have a frame of their own, and are as they were in the base.
func (c *Change) Unchanged(stack []*messages.Frame) (functions []string) {
	for _, frame := range stack {
		if _, changed := slices.BinarySearch(c.Functions, frame.Function); !changed && !frame.Inlined {
			functions = append(functions, frame.Function)
		}
	}
	return functions
}

// HasGrown reports whether a function has a line that it did not have in the base.
func (c *Change) HasGrown(function string) bool { return c.grown[function] }

// IsNew reports whether an access is on a line that its function did not have in the base.
func (c *Change) IsNew(side *messages.Side) bool {
	return !c.had(side.Function(), messages.SourceFrame(side.Stack).Code())
}

func (c *Change) had(function, line string) bool {
	old := c.base[c.oldName(function)]
	return old != nil && slices.Contains(old.Lines, line)
}
