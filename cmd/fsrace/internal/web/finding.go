package web

import (
	"net/http"
	"strings"

	"github.com/fsrace/fsrace/analysis/report"
)

type findingPage struct {
	report.Report
	Text            string    // of the report
	Details         *racePage // of a data race
	Harm            *harmPage // of any other kind
	Form, GroupForm verdictForm
}

func (s Site) finding(r *http.Request) (p findingPage, err error) {
	findings, err := s.readFindings(r.Context(), "")
	if err != nil {
		return p, err
	}
	entry, err := findings.Find(r.PathValue("id"))
	if err != nil {
		return p, err
	}
	if p.Report, err = findings.Report(r.Context(), entry, s.Replay(entry.Id)); err != nil {
		return p, err
	}
	var text strings.Builder
	if err := p.Write(&text); err != nil {
		return p, err
	}
	p.Text = text.String()
	group, err := findings.TriageState(entry.Group)
	p.Form = newVerdictForm(findings.TriageStateOf(entry), link(entry.Id))
	p.GroupForm = newVerdictForm(group, link(entry.Id))
	if entry.Race == nil {
		p.Harm = newHarmPage(entry.Finding)
	} else if err == nil {
		p.Details, err = newRacePage(entry)
	}
	return p, err
}
