package web

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis/finding"
)

// A verdictForm posts one verdict for some findings or groups, with the version of each that its page shows.
type verdictForm struct {
	States   []query.TriageState
	Campaign string  // if set, the page shows the races as this campaign saw them
	Note     *string // nil if the form has no box for one
	Back     string  // the page to return to
}

// newVerdictForm starts its box with the note that stands.
func newVerdictForm(state query.TriageState, back string) verdictForm {
	return verdictForm{States: []query.TriageState{state}, Note: new(state.Standing.GetNote()), Back: back}
}

// HasVerdict reports whether there is any to take back.
func (f verdictForm) HasVerdict() bool {
	return slices.ContainsFunc(f.States, func(s query.TriageState) bool { return s.Standing != nil })
}

func (s Site) triage(w http.ResponseWriter, r *http.Request) {
	form, err := s.record(r)
	switch {
	case errors.Is(err, query.ErrStale):
		s.conflict(w, r)
	case err != nil:
		fail(w, err)
	default:
		http.Redirect(w, r, form.next(), http.StatusSeeOther)
	}
}

// next takes no more than a query and a fragment from the visitor, and so leads to no other site.
func (f verdictForm) next() string {
	back, err := url.Parse(f.Back)
	if err == nil && back.Path == "/findings" {
		return (&url.URL{Path: back.Path, RawQuery: back.Query().Encode(), Fragment: back.Fragment}).String()
	}
	entries := f.States[0].Entries
	from := slices.IndexFunc(entries, func(e finding.Entry) bool { return f.Back == link(e.Id) })
	return link(entries[max(from, 0)].Id) + "#verdicts"
}

// readForm returns the posted form with the states as they are now.
func (s Site) readForm(r *http.Request) (form verdictForm, findings *query.Findings, err error) {
	if err := r.ParseForm(); err != nil {
		return form, findings, refusal{err, http.StatusBadRequest}
	}
	posted := r.PostForm
	if err := finding.CheckVerdict(posted.Get("verdict"), posted.Get("note")); err != nil {
		return form, findings, refusal{err, http.StatusBadRequest}
	}
	if !posted.Has("id") {
		return form, findings, refusal{errors.New("the form names no finding"), http.StatusBadRequest}
	}
	form = verdictForm{Campaign: posted.Get("campaign"), Back: posted.Get("back")}
	if posted.Has("note") {
		form.Note = new(posted.Get("note"))
	}
	if findings, err = s.readFindings(r.Context(), form.Campaign); err != nil {
		return form, nil, err
	}
	for _, id := range posted["id"] {
		state, err := findings.TriageState(id)
		if err != nil {
			return form, nil, err
		}
		form.States = append(form.States, state)
	}
	return form, findings, nil
}

func (s Site) record(r *http.Request) (verdictForm, error) {
	form, findings, err := s.readForm(r)
	if err != nil {
		return form, err
	}
	request := query.TriageRequest{States: form.States, Verdict: r.PostForm.Get("verdict"), Note: form.Note}
	versions := r.PostForm["version"]
	for i, state := range form.States {
		// A client that names no version has seen no verdict.
		seen := len(state.History) == 0
		if i < len(versions) {
			seen = versions[i] == state.Version()
		}
		if !seen && request.Decide(state) != nil {
			return form, query.ErrStale
		}
	}
	return form, findings.Triage(r.Context(), request)
}

// conflict shows what has changed, with the form again and the note that was typed.
func (s Site) conflict(w http.ResponseWriter, r *http.Request) {
	var html bytes.Buffer
	form, _, err := s.readForm(r)
	if err == nil {
		err = pages.ExecuteTemplate(&html, "conflict.html", form)
	}
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusConflict)
	_, _ = html.WriteTo(w) // the visitor has left
}
