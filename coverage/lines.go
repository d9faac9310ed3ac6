package coverage

import (
	"maps"
	"slices"

	"github.com/fsrace/fsrace/messages"
)

// Lines are the source lines on which a basic block starts, or that call an inlined function in which one does.
// They go by file, and then by number.
type Lines map[string]map[uint32]*Line

// A Line counts its basic blocks.
type Line struct {
	Function        string // that it is a line of, even if that is inlined
	Reached, Blocks int
	// A block may start on one line and go on over others, so a line can run though none of its own does.
	Accessed bool
}

// Ran reports whether any of the line's code is known to have run.
func (l *Line) Ran() bool { return l.Reached > 0 || l.Accessed }

// Lines also takes the sites at which accesses have been recorded.
func (s *Set) Lines(sites *messages.SiteTable, accessed []uint32) Lines {
	lines, reached := Lines{}, s.reached()
	for _, pc := range BlockSites(sites) {
		for _, frame := range sites.Frames(pc) {
			if frame.Line == 0 {
				continue
			}
			line := lines.at(frame)
			line.Blocks++
			if reached[pc] {
				line.Reached++
			}
		}
	}
	for _, pc := range accessed {
		for _, frame := range sites.Frames(pc) {
			if line := lines[frame.File][frame.Line]; line != nil {
				line.Accessed = true
			}
		}
	}
	return lines
}

func (l Lines) at(frame *messages.Frame) *Line {
	if l[frame.File] == nil {
		l[frame.File] = map[uint32]*Line{}
	}
	if l[frame.File][frame.Line] == nil {
		l[frame.File][frame.Line] = &Line{Function: frame.Function}
	}
	return l[frame.File][frame.Line]
}

// A Function is the Lines of one function of the source, summed up.
type Function struct {
	Name       string
	First      uint32
	Ran, Lines int
}

// Functions returns those of a file, in its order.
func (l Lines) Functions(file string) (functions []Function) {
	places := map[string]int{}
	for _, number := range slices.Sorted(maps.Keys(l[file])) {
		line := l[file][number]
		if _, known := places[line.Function]; !known {
			places[line.Function] = len(functions)
			functions = append(functions, Function{Name: line.Function, First: number})
		}
		function := &functions[places[line.Function]]
		function.Lines++
		if line.Ran() {
			function.Ran++
		}
	}
	return functions
}
