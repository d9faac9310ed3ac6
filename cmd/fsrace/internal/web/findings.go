package web

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
)

const findingsAPage = 100

// readFindings reads those of one campaign, or of all if none is named.
func (s Site) readFindings(ctx context.Context, campaign string) (actors.Findings, error) {
	suppressions, err := s.Suppressions()
	if err != nil {
		return actors.Findings{}, err
	}
	campaigns, err := s.Store.Campaigns(ctx)
	if err != nil {
		return actors.Findings{}, err
	}
	campaigns = slices.DeleteFunc(campaigns, func(c *messages.Campaign) bool { return campaign != "" && c.Id != campaign })
	return actors.ReadFindings(ctx, s.Store, suppressions, campaigns...)
}

// A choice is one of the list's menus. Its first option is the default.
type choice struct {
	Name, Label, Chosen string
	Options             []string
}

func choose(query url.Values, name, label string, options ...string) choice {
	c := choice{name, label, query.Get(name), options}
	if !slices.Contains(options, c.Chosen) {
		c.Chosen = options[0]
	}
	return c
}

const anything, untriaged = "any", "none"

var statuses = map[string]func(analysis.Race) bool{
	"confirmed": func(r analysis.Race) bool { return r.Shown() },
	"predicted": func(r analysis.Race) bool { return !r.Confirmed && r.HiddenBy == "" },
	"hidden":    func(r analysis.Race) bool { return r.HiddenBy != "" },
	anything:    func(analysis.Race) bool { return true },
}

// The findings come sorted by their evidence, which settles every tie.
var orders = map[string]func(a, b analysis.Finding) int{
	"evidence": func(_, _ analysis.Finding) int { return 0 },
	"field":    func(a, b analysis.Finding) int { return cmp.Compare(a[0].Field, b[0].Field) },
	"races":    func(a, b analysis.Finding) int { return cmp.Compare(len(b), len(a)) },
}

type findingsPage struct {
	Search, Campaign string
	Choices          []choice
	Findings         []analysis.Finding
	Crashes          []actors.Crash
	Total, Races     int
	Here, Next       string // addresses
}

func (s Site) findings(r *http.Request) (p findingsPage, err error) {
	query := r.URL.Query()
	p.Search, p.Campaign, p.Here = query.Get("q"), query.Get("campaign"), r.URL.RequestURI()
	all, err := s.readFindings(r.Context(), p.Campaign)
	if err != nil {
		return p, err
	}
	names := map[string]bool{}
	for _, race := range all.Races {
		names[race.Fs] = true
	}
	fs := choose(query, "fs", "File system", append([]string{anything}, slices.Sorted(maps.Keys(names))...)...)
	status := choose(query, "status", "Status", "confirmed", "predicted", "hidden", anything)
	verdict := choose(query, "verdict", "Verdict", append([]string{anything, untriaged}, analysis.Verdicts...)...)
	order := choose(query, "sort", "Sort by", "evidence", "field", "races")
	races := slices.DeleteFunc(all.Races, func(race analysis.Race) bool {
		return !statuses[status.Chosen](race) || !fs.admits(race.Fs) || !verdict.admits(cmp.Or(race.Triage.GetVerdict(), untriaged)) || !mentions(race, p.Search)
	})
	findings := analysis.Group(races)
	slices.SortStableFunc(findings, orders[order.Chosen])
	p.Choices, p.Crashes, p.Total, p.Races = []choice{fs, status, verdict, order}, all.Crashes, len(findings), len(races)

	from, _ := strconv.Atoi(query.Get("from"))
	from = min(max(from, 0), len(findings))
	if p.Findings = findings[from:]; len(p.Findings) > findingsAPage {
		query.Set("from", strconv.Itoa(from+findingsAPage))
		p.Findings, p.Next = p.Findings[:findingsAPage], "/findings?"+query.Encode()
	}
	return p, nil
}

func (c choice) admits(value string) bool { return c.Chosen == anything || c.Chosen == value }

// mentions reports whether each word is somewhere in what a list says of a race.
func mentions(race analysis.Race, words string) bool {
	text := strings.ToLower(strings.Join(append([]string{race.Id, race.Finding, race.Field, race.First.Location(), race.Second.Location()}, race.Functions...), " "))
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(words)), func(word string) bool { return !strings.Contains(text, word) })
}

func (s Site) triage(w http.ResponseWriter, r *http.Request) {
	id, err := s.record(r)
	if err != nil {
		fail(w, err)
		return
	}
	// Only the query is the visitor's, so this leads to no other site.
	next := url.URL{Path: "/races/" + id}
	if back, err := url.Parse(r.PostFormValue("back")); err == nil && back.Path == "/findings" {
		next = url.URL{Path: back.Path, RawQuery: back.Query().Encode()}
	}
	http.Redirect(w, r, next.String(), http.StatusSeeOther)
}

func (s Site) record(r *http.Request) (id string, err error) {
	if err := r.ParseForm(); err != nil {
		return "", refusal{err, http.StatusBadRequest}
	}
	verdict, note := r.PostFormValue("verdict"), r.PostFormValue("note")
	if err := analysis.CheckVerdict(verdict, note); err != nil {
		return "", refusal{err, http.StatusBadRequest}
	}
	findings, err := s.readFindings(r.Context(), "")
	if err != nil {
		return "", err
	}
	triage, err := findings.Triage(r.Context(), r.PostFormValue("id"), verdict, note)
	return triage.GetId(), err
}
