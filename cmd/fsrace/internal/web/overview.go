package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// A standing is how one campaign stands.
type standing struct {
	*messages.Campaign
	Totals      storage.Totals
	Coordinator *messages.Coordinator // nil if it is not running
}

// State is running, paused or stopped.
func (s standing) State() string {
	switch {
	case s.Coordinator == nil:
		return "stopped"
	case s.Coordinator.Health.GetPaused() != "":
		return "paused"
	default:
		return "running"
	}
}

// standings has the newest campaign first.
func (s Site) standings(ctx context.Context) ([]standing, error) {
	campaigns, campaignsErr := s.Store.Campaigns(ctx)
	totals, totalsErr := s.Store.Totals(ctx)
	coordinators, rosterErr := s.Store.Coordinators(ctx)
	var all []standing
	for _, c := range slices.Backward(campaigns) {
		this := standing{Campaign: c}
		if i := slices.IndexFunc(totals, func(t storage.Totals) bool { return t.Campaign == c.Id }); i >= 0 {
			this.Totals = totals[i]
		}
		if i := slices.IndexFunc(coordinators, func(e *messages.Coordinator) bool { return e.Campaign.GetId() == c.Id }); i >= 0 {
			this.Coordinator = coordinators[i]
		}
		all = append(all, this)
	}
	return all, cmp.Or(campaignsErr, totalsErr, rosterErr)
}

type overview struct {
	Campaigns []standing
	Workers   []*messages.Worker
	Asides    []storage.Aside
}

const shownAsides = 20

func (s Site) overview(r *http.Request) (o overview, _ error) {
	var errs [3]error
	o.Campaigns, errs[0] = s.standings(r.Context())
	o.Workers, errs[1] = s.Store.Workers(r.Context())
	o.Asides, errs[2] = s.Store.Asides(r.Context(), shownAsides)
	slices.SortStableFunc(o.Workers, func(a, b *messages.Worker) int { return cmp.Compare(a.Process.GetHost(), b.Process.GetHost()) })
	return o, errors.Join(errs[:]...)
}

// standing gives queries the store's own id, and not the visitor's text.
func (s Site) standing(r *http.Request) (standing, error) {
	all, err := s.standings(r.Context())
	i := slices.IndexFunc(all, func(c standing) bool { return c.Id == r.PathValue("campaign") })
	if err != nil || i < 0 {
		return standing{}, cmp.Or(err, notFound("there is no campaign %q", r.PathValue("campaign")))
	}
	return all[i], nil
}

type campaignPage struct {
	standing
	Charts      []chart
	Own, Others []storage.FileCoverage // the file system's files, and the others that were reached
	Sum         storage.FileCoverage   // of its own
}

func (s Site) campaign(r *http.Request) (p campaignPage, err error) {
	if p.standing, err = s.standing(r); err != nil {
		return p, err
	}
	gains, gainsErr := s.Store.Gains(r.Context(), p.Id)
	files, filesErr := s.Store.Files(r.Context(), p.Id)
	p.Charts = []chart{
		newChart("Coverage", gains, series{"branch", "branch edges"}, series{"alias", "alias pairs"}),
		newChart("Confirmed", gains, series{"race", "races"}, series{"finding", "findings"}),
	}
	for _, file := range files {
		if (coverage.Tally{File: file.File}).Within(p.OwnFolders()...) {
			p.Own, p.Sum.Reached, p.Sum.Blocks = append(p.Own, file), p.Sum.Reached+file.Reached, p.Sum.Blocks+file.Blocks
		} else if file.Reached > 0 {
			p.Others = append(p.Others, file)
		}
	}
	return p, cmp.Or(gainsErr, filesErr)
}

type filePage struct {
	standing
	storage.FileCoverage
	Lines []storage.LineCoverage
}

func (s Site) file(r *http.Request) (p filePage, err error) {
	if p.standing, err = s.standing(r); err != nil {
		return p, err
	}
	files, err := s.Store.Files(r.Context(), p.Id)
	i := slices.IndexFunc(files, func(f storage.FileCoverage) bool { return f.File == r.PathValue("file") })
	if err != nil || i < 0 {
		return p, cmp.Or(err, notFound("this kernel has no instrumented file %q", r.PathValue("file")))
	}
	p.FileCoverage = files[i]
	p.Lines, err = s.Store.Lines(r.Context(), p.Id, p.File)
	return p, err
}
