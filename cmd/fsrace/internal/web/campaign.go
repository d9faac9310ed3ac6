package web

import (
	"html/template"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis/plot"
	"github.com/fsrace/fsrace/storage/db"
)

// standing takes the start of an id, as the commands do.
// It gives queries the store's own id, and not the visitor's text.
func (s Site) standing(r *http.Request) (query.Standing, error) {
	prefix := strings.ToLower(r.PathValue("campaign"))
	all, err := query.ReadStandings(r.Context(), s.Store)
	all = slices.DeleteFunc(all, func(c query.Standing) bool { return !strings.HasPrefix(c.Id, prefix) })
	switch {
	case err != nil:
		return query.Standing{}, err
	case len(all) == 0:
		return query.Standing{}, notFound("there is no campaign %q", prefix)
	case len(all) > 1:
		return query.Standing{}, notFound("the ids of %d campaigns start with %q, so give more of it", len(all), prefix)
	default:
		return all[0], nil
	}
}

type campaignPage struct {
	query.Standing
	history
	Plots []template.HTML
	Files *filesTable // nil in an update of the page's live parts
}

func (s Site) campaign(r *http.Request) (p campaignPage, err error) {
	if p.Standing, err = s.standing(r); err != nil {
		return p, err
	}
	gains, err := s.Store.DB.Gains(r.Context(), p.Id)
	if err != nil {
		return p, err
	}
	if p.history = newHistory(gains); len(gains) > 0 {
		p.Plots = []template.HTML{
			p.draw("Harm", series{"harm", "findings"}),
			p.draw("Confirmed races", series{"race", "races"}, series{"finding", "groups"}),
			p.draw("Coverage", series{"branch", "branch edges"}, series{"alias", "alias pairs"}),
			p.draw("Forced orders", series{"order", "orders"}),
		}
	}
	if asked := r.URL.Query(); !asked.Has("live") {
		p.Files = s.filesTable(r.Context(), p.Campaign, asked.Get("sort"))
	}
	return p, nil
}

// A history is a campaign's gains, by how long it had fuzzed.
type history struct {
	Began  time.Time
	Fuzzed time.Duration
	gains  map[string][]plot.Gain // by kind
}

// No run takes longer, so in a longer silence the campaign was stopped or paused.
const longestRun = 30 * time.Second

func newHistory(gains []db.Gain) history {
	h := history{gains: map[string][]plot.Gain{}}
	for i, gain := range gains {
		if i == 0 {
			h.Began = gain.At
		} else if silence := gain.At.Sub(gains[i-1].At); silence <= longestRun {
			h.Fuzzed += silence
		}
		h.gains[gain.Kind] = append(h.gains[gain.Kind], plot.Gain{At: h.Fuzzed, Count: gain.Count})
	}
	return h
}

type series struct{ kind, name string }

// draw goes on to the latest run, so that a dry spell shows.
func (h history) draw(title string, all ...series) template.HTML {
	p := plot.Plot{
		Title: title, Span: max(h.Fuzzed, 4*time.Second),
		Label: func(at time.Duration) string { return at.Round(time.Second).String() },
	}
	for _, s := range all {
		line := h.gains[s.kind]
		name := humanize.Comma(int64(plot.Total(line))) + " " + s.name
		p.Series = append(p.Series, plot.Series{Name: name, Lines: [][]plot.Gain{line}})
	}
	var svg strings.Builder
	_ = p.Write(&svg) // which escapes its text, and fails only if its writer does
	return template.HTML(svg.String())
}
