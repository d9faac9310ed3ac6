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
	Anchor  string // goes by its place, since a verdict may take it out of the list
}

type findingsPage struct {
	Search, Campaign string
	Menus            []menu
	Rows             []groupRow
	Groups, Findings int
	Previous, Next   string // addresses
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

// match adds a menu that keeps whatever the visitor asks for, so that a value which no finding has lists none.
func (p *findingsPage) match(asked url.Values, name, label string, values ...string) string {
	options := append([]string{query.Any}, values...)
	if wanted := asked.Get(name); wanted != "" && !slices.Contains(options, wanted) {
		options = append(options, wanted)
	}
	return p.choose(asked, name, label, options...)
}

// valuesOf returns those that some findings have.
func valuesOf(entries []finding.Entry, value func(finding.Entry) string) []string {
	values := map[string]bool{}
	for _, entry := range entries {
		values[value(entry)] = true
	}
	delete(values, "")
	return slices.Sorted(maps.Keys(values))
}

// kindsOf offers each kind that fsrace finds, and any other that some finding has.
func kindsOf(entries []finding.Entry) []string {
	kinds := finding.CensusOf(entries)
	for _, kind := range finding.Kinds {
		kinds[kind]++
	}
	return kinds.Kinds()
}

func (s Site) findings(r *http.Request) (p findingsPage, err error) {
	asked := r.URL.Query()
	p.Search, p.Campaign = asked.Get("q"), asked.Get("campaign")
	all, err := s.readFindings(r.Context(), p.Campaign)
	if err != nil {
		return p, err
	}
	causes := query.Filter{
		Words:    strings.TrimSpace(p.Search),
		FS:       p.match(asked, "fs", "File system", valuesOf(all.Entries, finding.Entry.GetFs)...),
		Kind:     p.match(asked, "kind", "Kind", kindsOf(all.Entries)...),
		Evidence: p.match(asked, "evidence", "Evidence", finding.EvidenceKinds()...),
		Status:   p.choose(asked, "status", "Status", query.Statuses...),
		Rule:     p.match(asked, "rule", "Hidden by", valuesOf(all.Entries, finding.Entry.GetHiddenBy)...),
		Verdict:  p.match(asked, "verdict", "Verdict", append([]string{finding.NoVerdict}, finding.Verdicts...)...),
		Order:    p.choose(asked, "sort", "Sort by", query.Orders...),
	}.Apply(all.Entries)
	groups := slices.Concat(causes...)
	p.Groups, p.Findings = len(groups), len(slices.Concat(groups...))

	from, _ := strconv.Atoi(asked.Get("from"))
	from = min(max(from, 0), len(causes))
	pageFrom := func(first int) string {
		asked.Set("from", strconv.Itoa(first))
		return "/findings?" + asked.Encode()
	}
	if from > 0 {
		p.Previous = pageFrom(max(0, from-causesAPage))
	}
	if from+causesAPage < len(causes) {
		p.Next = pageFrom(from + causesAPage)
	}
	for _, cause := range causes[from:min(from+causesAPage, len(causes))] {
		p.addRows(cause, all, r.URL.RequestURI())
	}
	return p, nil
}

func (p *findingsPage) addRows(cause finding.Cause, all *query.Findings, back string) {
	for i, group := range cause {
		anchor := "row-" + strconv.Itoa(len(p.Rows)+1)
		row := groupRow{group, i > 0, verdictForm{Back: back + "#" + anchor, Campaign: p.Campaign}, anchor}
		for _, entry := range group {
			row.Form.States = append(row.Form.States, all.TriageStateOf(entry))
		}
		p.Rows = append(p.Rows, row)
	}
}
