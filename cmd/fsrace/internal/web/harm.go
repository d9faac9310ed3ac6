package web

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fsrace/fsrace/messages"
)

// A harmPage is the part of a finding's page that every kind but a data race has.
type harmPage struct {
	Breach   *messages.Breach
	Sites    []*messages.Frame // those whose line is known
	Contexts []string          // the columns of the interleaving, in the order of their first steps
	Steps    [][]*messages.Moment
	Stacks   []stack
}

type stack struct {
	Heading string
	Frames  []*messages.Frame
}

func newHarmPage(f *messages.Finding) *harmPage {
	p := &harmPage{Sites: slices.DeleteFunc(slices.Clone(f.Sites), func(s *messages.Frame) bool { return s.Line == 0 })}
	p.Breach = f.Breach
	p.interleave(f)
	for _, b := range f.Backtraces {
		heading := "Stack"
		if b.Task != "" {
			heading = fmt.Sprintf("Task %d (%s) sleeps", b.Pid, b.Task)
		}
		p.Stacks = append(p.Stacks, stack{cmp.Or(b.Heading, heading), b.Frames})
	}
	return p
}

// interleave gives each moment a row, in which the other contexts' cells are nil. A thread has a column for each call.
func (p *harmPage) interleave(f *messages.Finding) {
	type column struct {
		id   uint32
		name string
	}
	var columns []column
	var places []int
	for _, moment := range f.Interleaving {
		context := cmp.Or(moment.Context, &messages.Context{})
		this := column{context.Id, context.Label(f.Program)}
		if !slices.Contains(columns, this) {
			columns, p.Contexts = append(columns, this), append(p.Contexts, this.name)
		}
		places = append(places, slices.Index(columns, this))
	}
	for i, moment := range f.Interleaving {
		row := make([]*messages.Moment, len(columns))
		row[places[i]] = moment
		p.Steps = append(p.Steps, row)
	}
}
