package messages

import (
	"regexp"
	"slices"
	"strings"
)

// A Body is what a function is made of, with all that is inlined into it.
type Body struct {
	Lines []string // the Code of each, sorted
	Size  uint32   // of its machine code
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
	codes := map[uint32]string{}
	for f := 1; f < len(t.FrameLine); f++ {
		name := t.enclosing(uint32(f))
		line := t.FrameLine[f]
		if len(functions) > 0 && !slices.Contains(functions, name) {
			continue
		}
		if bodies[name] == nil {
			bodies[name] = &Body{}
		}
		if _, known := codes[line]; !known {
			codes[line] = code(t.LineText[line])
		}
		bodies[name].Lines = append(bodies[name].Lines, codes[line])
	}
	for i := 0; i+1 < len(t.RangeStart); i++ {
		if frame := t.RangeFrame[i]; frame != 0 && bodies[t.enclosing(frame)] != nil {
			bodies[t.enclosing(frame)].Size += t.RangeStart[i+1] - t.RangeStart[i]
		}
	}
	for _, body := range bodies {
		body.Lines = slices.Compact(slices.Sorted(slices.Values(body.Lines)))
	}
	return bodies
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
