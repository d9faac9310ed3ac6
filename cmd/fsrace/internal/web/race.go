package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
)

type racePage struct {
	analysis.Race
	Sides                 [2]side
	Timeline              []moment
	Calls, Smallest       []call
	Others                []analysis.Race // on the same field
	RaceForm, FindingForm verdictForm
	Replay                string
	Report                string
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

func (s Site) race(r *http.Request) (p racePage, err error) {
	findings, err := s.readFindings(r.Context(), "")
	if err != nil {
		return p, err
	}
	id, races, err := findings.Resolve(r.PathValue("id"))
	if err != nil || len(races) == 0 {
		return p, cmp.Or(err, notFound("%s is a crash, and no race", id))
	}
	p.Race, p.Replay = races[0], s.Replay(races[0].Id)
	finding, err := findings.TriageState(p.Finding)
	if err != nil {
		return p, err
	}
	p.RaceForm = newVerdictForm(findings.TriageStateOf(p.Race), "/races/"+p.Id)
	p.FindingForm = newVerdictForm(finding, "/races/"+p.Id)
	p.Sides = [2]side{p.side("A", p.First), p.side("B", p.Second)}
	p.Timeline = p.timeline()
	p.Others = slices.DeleteFunc(slices.Clone(findings.Races), func(other analysis.Race) bool {
		return other.Finding != p.Finding || other.Id == p.Id || !other.Shown()
	})
	if p.Calls, err = callsOf(p.Race.Race); err == nil && p.Minimised != nil {
		p.Smallest, err = callsOf(p.Minimised.Race)
	}
	if err != nil {
		return p, err
	}
	p.Report, err = s.report(r, findings, p.Id)
	return p, err
}

func (s Site) report(r *http.Request, findings actors.Findings, id string) (string, error) {
	var text strings.Builder
	err := findings.Report(r.Context(), &text, id, s.Replay)
	return text.String(), err
}

func (p racePage) side(label string, of *messages.Side) side {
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
func (p racePage) timeline() (moments []moment) {
	steps := p.Steps
	for i := 0; len(p.Steps) == 0 && i < len(p.Sides); i++ {
		for _, lock := range p.Sides[i].LockNames() {
			steps = append(steps, &messages.Step{Second: i == 1, Text: "takes " + lock})
		}
		steps = append(steps, &messages.Step{Second: i == 1, Text: "* " + p.Sides[i].Kind() + ", " + p.Sides[i].Location()})
	}
	kinds := map[string]string{"*": "race", "takes": "lock", "drops": "lock", "is": "held"}
	for _, step := range steps {
		word, _, _ := strings.Cut(step.Text, " ")
		moments = append(moments, moment{step.Second, strings.TrimPrefix(step.Text, "* "), cmp.Or(kinds[word], "access")})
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

type crashPage struct {
	actors.Crash
	Report string
}

func (s Site) crash(r *http.Request) (p crashPage, err error) {
	findings, err := s.readFindings(r.Context(), "")
	if err != nil {
		return p, err
	}
	id, races, err := findings.Resolve(r.PathValue("id"))
	if err != nil || len(races) > 0 {
		return p, cmp.Or(err, notFound("%s is a race, and no crash", id))
	}
	p.Crash = findings.Crash(id)
	p.Report, err = s.report(r, findings, id)
	return p, err
}
