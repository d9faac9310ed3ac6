package web

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/db"
)

type overview struct {
	Worth         []finding.Entry // the first of each cause that is worth a patch, and that nobody has reported
	More, Unnamed int             // the other such causes, and the races with no seen effect
	Campaigns     []query.Standing
	Workers       []*messages.Worker
	Asides        []db.Aside
}

const shownCauses, shownAsides = 10, 20

func (s Site) overview(r *http.Request) (o overview, _ error) {
	findings, err := s.readFindings(r.Context(), "")
	if err != nil {
		return o, err
	}
	o.pick(findings.Shown())
	var errs [3]error
	o.Campaigns, errs[0] = query.ReadStandings(r.Context(), s.Store)
	o.Workers, errs[1] = s.Store.Bus.Workers(r.Context())
	o.Asides, errs[2] = s.Store.DB.Asides(r.Context(), shownAsides)
	slices.SortStableFunc(o.Workers, func(a, b *messages.Worker) int {
		return cmp.Compare(a.Process.GetHost(), b.Process.GetHost())
	})
	return o, errors.Join(errs[:]...)
}

func (o *overview) pick(shown []finding.Entry) {
	notable := finding.Filter(shown, finding.Entry.Notable)
	o.Unnamed = len(shown) - len(notable)
	open := finding.Filter(notable, func(e finding.Entry) bool { return e.Triage.GetVerdict() != finding.Reported })
	for i, cause := range finding.ByCause(finding.Grouped(open)) {
		if i < shownCauses {
			o.Worth = append(o.Worth, cause[0][0])
		} else {
			o.More++
		}
	}
}
