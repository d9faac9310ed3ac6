package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages"
)

const causesAPage = 100

// readFindings reads those of one campaign, or of all if none is named.
func (s Site) readFindings(ctx context.Context, campaign string) (*query.Findings, error) {
	suppressions, suppressionsErr := s.Suppressions()
	campaigns, err := s.Store.Bus.Campaigns(ctx)
	if err = cmp.Or(suppressionsErr, err); err != nil {
		return nil, err
	}
	campaigns = slices.DeleteFunc(campaigns, func(c *messages.Campaign) bool {
		return campaign != "" && c.Id != campaign
	})
	return query.ReadFindings(ctx, s.Store, suppressions, campaigns...)
}

// A menu is one of the list's. Its first option is the default.
type menu struct {
	Name, Label, Chosen string
	Options             []string
}

// A groupRow is the findings of one group that pass the filters. Its buttons are for those alone.
type groupRow struct {
	Entries finding.Group
	Repeats bool // it has the cause of the row above
	Form    verdictForm
}

type findingsPage struct {
	Search, Campaign string
	Menus            []menu
	Rows             []groupRow
	Groups, Findings int
	Next             string // an address
}

// choose adds a menu, and returns what the visitor has chosen from it.
func (p *findingsPage) choose(asked url.Values, name, label string, options ...string) string {
	m := menu{name, label, asked.Get(name), options}
	if !slices.Contains(options, m.Chosen) {
		m.Chosen = options[0]
	}
	p.Menus = append(p.Menus, m)
	return m.Chosen
}

// anyOf returns the values that some findings have, after the option that admits all.
func anyOf(entries []finding.Entry, value func(finding.Entry) string) []string {
	var values []string
	for _, entry := range entries {
		values = append(values, value(entry))
	}
	slices.Sort(values)
	return append([]string{query.Any}, slices.Compact(values)...)
}

// kindsOf offers each kind that fsrace finds, and any other that some finding has.
func kindsOf(entries []finding.Entry) []string {
	kinds := finding.CensusOf(entries)
	for _, kind := range finding.Kinds {
		kinds[kind]++
	}
	return append([]string{query.Any}, kinds.Kinds()...)
}

func (s Site) findings(r *http.Request) (p findingsPage, err error) {
	asked := r.URL.Query()
	p.Search, p.Campaign = asked.Get("q"), asked.Get("campaign")
	all, err := s.readFindings(r.Context(), p.Campaign)
	if err != nil {
		return p, err
	}
	causes := query.Filter{
		Words:  p.Search,
		FS:     p.choose(asked, "fs", "File system", anyOf(all.Entries, finding.Entry.GetFs)...),
		Kind:   p.choose(asked, "kind", "Kind", kindsOf(all.Entries)...),
		Status: p.choose(asked, "status", "Status", query.Statuses...),
		Verdict: p.choose(asked, "verdict", "Verdict",
			append([]string{query.Any, finding.NoVerdict}, finding.Verdicts...)...),
		Order: p.choose(asked, "sort", "Sort by", query.Orders...),
	}.Apply(all.Entries)
	groups := slices.Concat(causes...)
	p.Groups, p.Findings = len(groups), len(slices.Concat(groups...))

	from, _ := strconv.Atoi(asked.Get("from"))
	from = min(max(from, 0), len(causes))
	causes = causes[from:]
	if len(causes) > causesAPage {
		causes = causes[:causesAPage]
		asked.Set("from", strconv.Itoa(from+causesAPage))
		p.Next = "/findings?" + asked.Encode()
	}
	for _, cause := range causes {
		p.addRows(cause, all, r.URL.RequestURI())
	}
	return p, nil
}

func (p *findingsPage) addRows(cause finding.Cause, all *query.Findings, back string) {
	for i, group := range cause {
		row := groupRow{group, i > 0, verdictForm{Back: back, Campaign: p.Campaign}}
		for _, entry := range group {
			row.Form.States = append(row.Form.States, all.TriageStateOf(entry))
		}
		p.Rows = append(p.Rows, row)
	}
}
