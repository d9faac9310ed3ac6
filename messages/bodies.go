package messages

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// A Body is what a function is made of, with all that is inlined into it.
type Body struct {
	Lines []string // the Code of each, sorted
	Size  uint32   // of its machine code
	// Parts has the same lines in the order of the source, by the function that they are written in.
	Parts map[string][]string
}

var comment = regexp.MustCompile(`/\*.*?(\*/|$)|//.*`)

func code(text string) string {
	if strings.Contains(text, "/") {
		text = comment.ReplaceAllString(text, " ")
	}
	return strings.Join(strings.Fields(text), " ")
}

// Code is the frame's source line without its comments and its spacing.
func (f *Frame) Code() string { return code(f.Text) }

func (t *SiteTable) enclosing(frame uint32) string {
	for t.FrameCaller[frame] != 0 {
		frame = t.FrameCaller[frame]
	}
	return t.Names[t.FrameFunction[frame]]
}

// Bodies returns those of the named functions, or of all. Functions of one name count as one.
func (t *SiteTable) Bodies(functions ...string) map[string]*Body {
	bodies := map[string]*Body{}
	frames := map[string][]uint32{}
	for f := 1; f < len(t.FrameLine); f++ {
		name := t.enclosing(uint32(f))
		if len(functions) == 0 || slices.Contains(functions, name) {
			frames[name] = append(frames[name], uint32(f))
		}
	}
	code, byFrame := t.codes(), make([]*Body, len(t.FrameLine))
	for name, own := range frames {
		body := &Body{Parts: map[string][]string{}}
		for _, frame := range own {
			byFrame[frame] = body
		}
		for _, frame := range t.inSourceOrder(own) {
			part, line := t.Names[t.FrameFunction[frame]], code(t.FrameLine[frame])
			body.Parts[part], body.Lines = append(body.Parts[part], line), append(body.Lines, line)
		}
		body.Lines, bodies[name] = slices.Compact(slices.Sorted(slices.Values(body.Lines))), body
	}
	for i := 0; i+1 < len(t.RangeStart); i++ {
		if body := byFrame[t.RangeFrame[i]]; body != nil {
			body.Size += t.RangeStart[i+1] - t.RangeStart[i]
		}
	}
	return bodies
}

// codes returns a function that remembers the Code of each line, since most are inlined many times.
func (t *SiteTable) codes() func(line uint32) string {
	known := map[uint32]string{}
	return func(line uint32) string {
		if _, is := known[line]; !is {
			known[line] = code(t.LineText[line])
		}
		return known[line]
	}
}

// inSourceOrder sorts some frames, and keeps one for each line of a function.
func (t *SiteTable) inSourceOrder(frames []uint32) []uint32 {
	compare := func(a, b uint32) int {
		first, second := t.FrameLine[a], t.FrameLine[b]
		return cmp.Or(
			cmp.Compare(t.FrameFunction[a], t.FrameFunction[b]),
			cmp.Compare(t.Names[t.LineFile[first]], t.Names[t.LineFile[second]]),
			cmp.Compare(t.LineNumber[first], t.LineNumber[second]))
	}
	slices.SortFunc(frames, compare)
	return slices.CompactFunc(frames, func(a, b uint32) bool { return compare(a, b) == 0 })
}

// LinesOf returns the Lines of one function's body, or none if there is no such function.
func (t *SiteTable) LinesOf(function string) []string {
	if body := t.Bodies(function)[function]; body != nil {
		return body.Lines
	}
	return nil
}

// FileOf returns a file that defines a function, inlined or not. It is empty if the kernel has none of that name.
func (t *SiteTable) FileOf(function string) string {
	if frame := slices.Index(t.FrameFunction, uint32(slices.Index(t.Names, function))); frame > 0 {
		return t.Names[t.LineFile[t.FrameLine[frame]]]
	}
	return ""
}
