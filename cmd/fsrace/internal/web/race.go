package web

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
)

// A racePage is the part of a finding's page that only a data race has.
type racePage struct {
	*messages.Race
	Sides           [2]side
	Timeline        []moment
	Calls, Smallest []call
	Minimised       *messages.Minimised
}

func newRacePage(entry finding.Entry) (*racePage, error) {
	p := &racePage{Race: entry.Race, Minimised: entry.Minimised}
	p.Sides = [2]side{p.side("A", p.First), p.side("B", p.Second)}
	p.Timeline = p.timeline()
	var errs [2]error
	p.Calls, errs[0] = callsOf(entry.Race)
	p.Smallest, errs[1] = callsOf(entry.Smallest().Race)
	return p, errors.Join(errs[:]...)
}

type side struct {
	*messages.Side
	Label, Name, Value string
	Graph              []node // from the system call that began it all, down to this side
}

// A node is a context, with what it did to the next one.
type node struct {
	Name, Verb string
	At         *messages.Frame
}

type moment struct {
	Second     bool
	Text, Kind string // the kind is race, lock, held or access
}

type call struct{ Text, Labels string }

func (p *racePage) side(label string, of *messages.Side) side {
	s := side{Side: of, Label: label, Name: p.ContextName(of.Context)}
	if of.Before != nil {
		s.Value = fmt.Sprintf("%#x", *of.Before)
	}
	if of.Before != nil && of.After != nil {
		s.Value += fmt.Sprintf(" → %#x", *of.After)
	}
	for _, cause := range slices.Backward(of.Causes) {
		s.Graph = append(s.Graph, node{p.ContextName(cause.Context), cause.Verb(), cause.Frame})
	}
	s.Graph = append(s.Graph, node{Name: s.Name})
	return s
}

// timeline has the steps of a collision. A prediction has only each side's locks and its access.
func (p *racePage) timeline() (moments []moment) {
	steps := p.Steps
	if len(steps) == 0 {
		for i, side := range p.Sides {
			for _, lock := range side.LockNames() {
				steps = append(steps, &messages.Step{Second: i == 1, Text: "takes " + lock})
			}
			steps = append(steps, &messages.Step{Second: i == 1, Text: "* " + side.Kind() + ", " + side.Location()})
		}
	}
	kinds := map[string]string{"*": "race", "takes": "lock", "drops": "lock", "is": "held"}
	for _, step := range steps {
		word, _, _ := strings.Cut(step.Text, " ")
		// Below "takes a lock", it would seem to be the lock that is held.
		text := strings.Replace(strings.TrimPrefix(step.Text, "* "), "is held", "is stopped here by fsrace", 1)
		moments = append(moments, moment{step.Second, text, cmp.Or(kinds[word], "access")})
	}
	return moments
}

func callsOf(race *messages.Race) (calls []call, err error) {
	lines, err := corpus.Format(race.Program)
	for i, line := range lines {
		this := call{Text: line}
		for n, side := range []*messages.Side{race.First, race.Second} {
			if in := side.Context.Call; in != nil && int(*in) == i {
				this.Labels += "AB"[n : n+1]
			}
		}
		calls = append(calls, this)
	}
	return calls, err
}
