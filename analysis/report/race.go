package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/prose"
)

var labels = [2]string{"A", "B"}

// A raceReport is the part of a Report that only a data race has.
type raceReport struct {
	*messages.Race
	minimised *messages.Minimised
	others    []finding.Entry
	stats     []*messages.SiteStat
}

func (r Report) race() raceReport { return raceReport{r.Race, r.Minimised, r.Others, r.Stats} }

func (r raceReport) sides() [2]*messages.Side { return [2]*messages.Side{r.First, r.Second} }

func (r raceReport) write(p *page, programs programs) {
	r.field(p)
	for i, side := range r.sides() {
		r.access(p, labels[i], side)
	}
	r.evidence(p)
	r.rule(p)

	for i, side := range r.sides() {
		p.stack(labels[i], side)
	}
	r.causes(p)
	r.interleaving(p)
	r.fsck(p)
	if len(r.CollidedLines) > 1 {
		p.heading("All lines at which these functions collided:")
		for _, lines := range r.CollidedLines {
			p.line("  ", strings.Replace(lines, " ", " / ", 1))
		}
	}
	if len(r.others) > 0 {
		p.heading("Other races on this field:")
	}
	for _, other := range r.others {
		p.line("  ", other.Id, " ", strings.Join(other.Functions, " / "))
	}
	p.program("Program:", programs.found, r.First.Context, r.Second.Context)
	if m := r.minimised; m != nil {
		p.program("Minimised:", programs.smallest, m.Race.First.Context, m.Race.Second.Context)
		p.line("  # ", m.Summary())
	}
}

func (r raceReport) field(p *page) {
	p.heading("Field: " + cmp.Or(r.Field, "not known"))
	if d := r.Declaration; d != nil {
		p.line("  ", d.File, ":", fmt.Sprint(d.Line), ": ", d.Text)
		if d.Comment != "" {
			p.wrap("  ", fmt.Sprintf("/* %.400s */", d.Comment))
		}
	}
	if a := r.Allocation; a != nil {
		when := ""
		if a.BeforeSnapshot {
			when = " during boot"
		}
		p.wrap("  ", fmt.Sprintf("at offset %d of %d bytes allocated%s by %s, %s",
			a.Offset, a.Size, when, a.Site.GetFunction(), a.Site.Location()))
	}
}

func (r raceReport) access(p *page, label string, side *messages.Side) {
	p.heading(fmt.Sprintf("%s: %s of %s by %s",
		label, side.Kind(), prose.Plural(side.Size, "byte"), r.ContextName(side.Context)))
	source, caller := messages.SourceFrame(side.Stack), messages.CallerFrame(side.Stack)
	for _, frame := range slices.Compact([]*messages.Frame{source, caller}) {
		p.source(frame)
	}
	if side.Before != nil && side.After != nil {
		p.line(fmt.Sprintf("  value: %#x -> %#x", *side.Before, *side.After))
	} else if side.Before != nil {
		p.line(fmt.Sprintf("  value: %#x", *side.Before))
	}
	p.wrap("  locks: ", cmp.Or(strings.Join(side.LockNames(), ", "), "none"))
}

func (r raceReport) evidence(p *page) {
	if !r.Confirmed {
		return
	}
	p.heading("Evidence:")
	for _, e := range r.Evidence {
		p.wrap("  - ", e.Kind+": "+e.Text)
	}
	if len(r.Evidence) == 0 {
		p.line("  - nothing beyond the collision, which does not show it to be harmless")
	}
	var outcomes []string
	for _, trial := range r.Trials {
		outcomes = append(outcomes, trial.FirstSide()+" first, "+outcome(trial))
	}
	if len(outcomes) > 0 {
		p.wrap("  - ", "forced orders: "+strings.Join(slices.Sorted(slices.Values(outcomes)), "; "))
	}
}

func outcome(trial *messages.Trial) string {
	switch {
	case !trial.Collided:
		return "could not be forced"
	case trial.Failure != "":
		return "the kernel failed (" + trial.Failure + ")"
	case trial.Fsck == nil:
		return "no warning"
	case trial.Fsck.IsClean():
		return "no warning and a clean fsck"
	case trial.Fsck.Inconclusive != "":
		return "no warning, and fsck could not judge the image"
	default:
		return "fsck failed"
	}
}

// fsck quotes what it said after each trial, and only once if that was the same.
func (r raceReport) fsck(p *page) {
	for i, trial := range r.Trials {
		said, order := trial.Fsck.Output(), "with "+trial.FirstSide()+" first"
		if len(r.Trials) == 2 && said == r.Trials[1-i].Fsck.Output() {
			order = "in both orders"
		}
		if said != "" && (i == 0 || said != r.Trials[0].Fsck.Output()) {
			p.quote("What fsck said "+order+":", said)
		}
	}
}

func (p *page) stack(label string, side *messages.Side) {
	p.heading(fmt.Sprintf("Stack of %s, at %#x:", label, side.Address))
	for _, frame := range side.Stack {
		p.frame("  ", frame)
	}
	for _, lock := range side.Locks {
		if lock.TakenAt != nil {
			p.line("  took ", lock.Label(), " at ", lock.TakenAt.Location())
		}
	}
}

func (r raceReport) causes(p *page) {
	for i, side := range r.sides() {
		if len(side.Causes) > 0 {
			p.heading("How " + labels[i] + " came to run:")
			p.line("  ", r.ContextName(side.Context))
		}
		for _, cause := range side.Causes {
			p.line("  <- ", cause.Verb(), " by ", r.ContextName(cause.Context))
			p.line("       in ", cause.Frame.GetFunction(), ", ", cause.Frame.Location())
		}
	}
}

func (r raceReport) interleaving(p *page) {
	if len(r.Steps) == 0 {
		return
	}
	left := "A: " + r.ContextName(r.First.Context)
	column := len(left)
	for _, step := range r.Steps {
		if !step.Second {
			column = max(column, len(step.Text))
		}
	}
	row := func(a, b string) { p.line(fmt.Sprintf("  %-*s | %s", column, a, b)) }
	p.heading("Interleaving (* marks the two accesses):")
	row(left, "B: "+r.ContextName(r.Second.Context))
	for _, step := range r.Steps {
		if step.Second {
			row("", step.Text)
		} else {
			row(step.Text, "")
		}
	}
}
