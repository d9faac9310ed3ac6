// Package report lays out findings for a terminal or a plain-text email.
package report

import (
	"errors"
	"io"
	"strings"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
)

// A Report is all that goes into the report of a finding.
type Report struct {
	finding.Entry
	Others   []finding.Entry      // the shown ones of its group
	Profiles []string             // the others in which harm of its title has happened
	Stats    []*messages.SiteStat // of its field
	Replay   string               // the command that replays it
}

// programs is the text of a finding's two programs, with a line for each call.
type programs struct{ found, smallest []string }

// Write puts on the first screen what a maintainer decides by, and the rest after it.
func (r Report) Write(w io.Writer) error {
	found, foundErr := corpus.Format(r.Program)
	smallest, smallestErr := corpus.Format(r.Smallest().Program)
	if err := errors.Join(foundErr, smallestErr); err != nil {
		return err
	}
	var p page
	r.title(&p)
	if r.Race != nil {
		r.race().write(&p, programs{found, smallest})
	} else {
		r.harm(&p, programs{found, smallest})
	}
	p.footer(r.Campaign, r.RunId)
	if len(r.Profiles) > 0 {
		p.wrap("Also in:  ", strings.Join(r.Profiles, ", ")+", perhaps from another cause; choose one with --profile")
	}
	if r.Confirmed {
		p.line("Replay:   ", r.Replay)
	}
	_, err := p.WriteTo(w)
	return err
}

func (r Report) title(p *page) {
	p.line(r.Title)
	switch {
	case r.Harmful() && r.Confirmed:
		p.line(r.Kind, " ", r.Id)
	case r.Harmful():
		p.line(r.Kind, " ", r.Id, ", predicted but not seen to happen")
	case r.Confirmed:
		p.line("race ", r.Id, " of finding ", r.Group, ", confirmed by a collision")
	default:
		p.line("race ", r.Id, " of finding ", r.Group, ", predicted but not seen to collide")
	}
	if r.HiddenBy != "" {
		p.line("hidden by the rule ", r.HiddenBy)
	}
	if t := r.Triage; t != nil {
		for line := range strings.Lines(strings.TrimSuffix("triaged as "+t.Verdict+": "+t.Note, ": ")) {
			p.wrap("", line)
		}
	}
	if t := r.Reopens; t != nil {
		p.wrap("", "reopened: the verdict "+t.Verdict+" covers only the writers "+strings.Join(t.Writers, ", "))
	}
}
