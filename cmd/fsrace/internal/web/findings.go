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

const anything = "any"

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

// A findingRow is the races of one finding that pass the filters. Its buttons are for those alone.
type findingRow struct {
	Races analysis.Finding
	Form  verdictForm
}

type findingsPage struct {
	Search, Campaign string
	Choices          []choice
	Rows             []findingRow
	Crashes          []actors.Crash
	Total, Races     int
	Next             string // an address
}

func (s Site) findings(r *http.Request) (p findingsPage, err error) {
	query := r.URL.Query()
	p.Search, p.Campaign = query.Get("q"), query.Get("campaign")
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
	verdict := choose(query, "verdict", "Verdict",
		append([]string{anything, analysis.NoVerdict}, analysis.Verdicts...)...)
	order := choose(query, "sort", "Sort by", "evidence", "field", "races")
	races := slices.DeleteFunc(all.Races, func(race analysis.Race) bool {
		// Whoever asks for the benign races wants them, though that verdict hides them.
		asked := status.Chosen == "confirmed" && race.Confirmed && verdict.Chosen == race.Triage.GetVerdict()
		return !asked && !statuses[status.Chosen](race) || !fs.admits(race.Fs) ||
			!verdict.admits(cmp.Or(race.Triage.GetVerdict(), analysis.NoVerdict)) || !mentions(race, p.Search)
	})
	findings := analysis.Group(races)
	slices.SortStableFunc(findings, orders[order.Chosen])
	p.Choices, p.Crashes, p.Total, p.Races = []choice{fs, status, verdict, order}, all.Crashes, len(findings), len(races)

	from, _ := strconv.Atoi(query.Get("from"))
	from = min(max(from, 0), len(findings))
	findings = findings[from:]
	if len(findings) > findingsAPage {
		query.Set("from", strconv.Itoa(from+findingsAPage))
		findings, p.Next = findings[:findingsAPage], "/findings?"+query.Encode()
	}
	for _, finding := range findings {
		row := findingRow{finding, verdictForm{Back: r.URL.RequestURI(), Campaign: p.Campaign}}
		for _, race := range finding {
			row.Form.States = append(row.Form.States, all.TriageStateOf(race))
		}
		p.Rows = append(p.Rows, row)
	}
	return p, nil
}

func (c choice) admits(value string) bool { return c.Chosen == anything || c.Chosen == value }

// mentions reports whether each word is somewhere in what a list says of a race.
func mentions(race analysis.Race, words string) bool {
	text := strings.ToLower(strings.Join(append([]string{race.Id, race.Finding, race.Field, race.First.Location(), race.Second.Location()}, race.Functions...), " "))
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(words)), func(word string) bool { return !strings.Contains(text, word) })
}
