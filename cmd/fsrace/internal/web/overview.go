package web

import (
	"cmp"
	"errors"
	"html/template"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis/plot"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/db"
)

type overview struct {
	Campaigns []query.Standing
	Workers   []*messages.Worker
	Asides    []db.Aside
}

const shownAsides = 20

func (s Site) overview(r *http.Request) (o overview, _ error) {
	var errs [3]error
	o.Campaigns, errs[0] = query.ReadStandings(r.Context(), s.Store)
	o.Workers, errs[1] = s.Store.Bus.Workers(r.Context())
	o.Asides, errs[2] = s.Store.DB.Asides(r.Context(), shownAsides)
	slices.SortStableFunc(o.Workers, func(a, b *messages.Worker) int {
		return cmp.Compare(a.Process.GetHost(), b.Process.GetHost())
	})
	return o, errors.Join(errs[:]...)
}

// standing gives queries the store's own id, and not the visitor's text.
func (s Site) standing(r *http.Request) (query.Standing, error) {
	all, err := query.ReadStandings(r.Context(), s.Store)
	i := slices.IndexFunc(all, func(c query.Standing) bool { return c.Id == r.PathValue("campaign") })
	if err != nil || i < 0 {
		return query.Standing{}, cmp.Or(err, notFound("there is no campaign %q", r.PathValue("campaign")))
	}
	return all[i], nil
}

type campaignPage struct {
	query.Standing
	Plots       []template.HTML
	Own, Others []db.FileCoverage // the file system's files, and the others that were reached
	Sum         db.FileCoverage   // of its own
}

func (s Site) campaign(r *http.Request) (p campaignPage, err error) {
	if p.Standing, err = s.standing(r); err != nil {
		return p, err
	}
	gains, gainsErr := s.Store.DB.Gains(r.Context(), p.Id)
	files, filesErr := s.Store.DB.Files(r.Context(), p.Id)
	p.Plots = []template.HTML{
		draw("Coverage", gains, series{"branch", "branch edges"}, series{"alias", "alias pairs"}),
		draw("Forced orders", gains, series{"order", "orders"}),
		draw("Confirmed", gains, series{"race", "races"}, series{"finding", "groups"}),
	}
	for _, file := range files {
		if (coverage.Tally{File: file.File}).Within(p.OwnFolders()...) {
			p.Own = append(p.Own, file)
			p.Sum.Reached += file.Reached
			p.Sum.Blocks += file.Blocks
		} else if file.Reached > 0 {
			p.Others = append(p.Others, file)
		}
	}
	return p, cmp.Or(gainsErr, filesErr)
}

type series struct{ kind, name string }

// draw spans the time of all the gains, so that the plots of one campaign line up.
func draw(title string, gains []db.Gain, all ...series) template.HTML {
	if len(gains) == 0 {
		return ""
	}
	start, layout := gains[0].At, time.TimeOnly
	p := plot.Plot{Title: title, Span: max(gains[len(gains)-1].At.Sub(start), 4*time.Second)}
	if p.Span > 12*time.Hour {
		layout = "Jan 2 15:04"
	}
	p.Label = func(at time.Duration) string { return start.Add(at).UTC().Format(layout) }
	for _, s := range all {
		var line []plot.Gain
		for _, gain := range gains {
			if gain.Kind == s.kind {
				line = append(line, plot.Gain{At: gain.At.Sub(start), Count: gain.Count})
			}
		}
		name := humanize.Comma(int64(plot.Total(line))) + " " + s.name
		p.Series = append(p.Series, plot.Series{Name: name, Lines: [][]plot.Gain{line}})
	}
	var svg strings.Builder
	_ = p.Write(&svg) // which escapes its text, and fails only if its writer does
	return template.HTML(svg.String())
}

type filePage struct {
	query.Standing
	db.FileCoverage
	Lines []db.LineCoverage
}

func (s Site) file(r *http.Request) (p filePage, err error) {
	if p.Standing, err = s.standing(r); err != nil {
		return p, err
	}
	files, err := s.Store.DB.Files(r.Context(), p.Id)
	i := slices.IndexFunc(files, func(f db.FileCoverage) bool { return f.File == r.PathValue("file") })
	if err != nil || i < 0 {
		return p, cmp.Or(err, notFound("this kernel has no instrumented file %q", r.PathValue("file")))
	}
	p.FileCoverage = files[i]
	p.Lines, err = s.Store.DB.Lines(r.Context(), p.Id, p.File)
	return p, err
}
