package actors

import (
	"context"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/actors/internal/hunt"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// A Judgement is a verdict with its grounds.
type Judgement = hunt.Judgement

// KeptApart is the verdict on a report whose two sides met, and could not race.
const KeptApart Verdict = "kept apart"

// Of the runs that made both accesses, this many are read back.
const runsRead = 12

// JudgeReport says why a campaign has not made a reported race collide, from the runs that it stored.
func JudgeReport(ctx context.Context, store *storage.Store, campaign *messages.Campaign, sites *messages.SiteTable, r *analysis.Reported) (Judgement, error) {
	seen, err := store.AccessSites(ctx, campaign.Id)
	if err != nil {
		return Judgement{}, err
	}
	var pcs [2][]uint32
	var missed []string
	for side := range pcs {
		for _, site := range seen {
			// A side that has been marked since is reached all the same.
			if site.Marked = r.Sides[side].Marked; r.Site(side, site) {
				pcs[side] = append(pcs[side], site.Pc)
			}
		}
		if len(pcs[side]) == 0 && r.Sides[side].Function() != "" {
			missed = append(missed, r.Sides[side].String())
		}
	}
	if len(missed) > 0 {
		return Judgement{Verdict: NotReached, Reason: "no run made " + strings.Join(missed, " or ")}, nil
	}
	findings, err := ReadFindings(ctx, store, nil, campaign)
	if i := slices.IndexFunc(findings.Races, func(race analysis.Race) bool { return r.Matches(race.Race) }); i >= 0 {
		return Judgement{Verdict: Inconclusive, Reason: "nothing keeps the two accesses apart, but they did not collide: " + findings.Races[i].Id + " is predicted"}, nil
	} else if err != nil {
		return Judgement{}, err
	}
	runs, err := store.RunsAt(ctx, campaign.Id, pcs, runsRead)
	if err != nil {
		return Judgement{}, err
	}
	return guarded(ctx, store, campaign, analysis.NewChecker(campaign.Fs, sites), r, runs)
}

func guarded(ctx context.Context, store *storage.Store, campaign *messages.Campaign, checker *analysis.Checker, r *analysis.Reported, runs []uint64) (Judgement, error) {
	var kinds, reasons []string
	for _, run := range runs {
		t, err := store.ArchivedTrace(ctx, campaign.Id, run)
		if err != nil {
			return Judgement{}, err
		} else if t.Validate() != nil {
			continue
		}
		for _, guard := range checker.Guards(t, r) {
			kinds, reasons = append(kinds, guard.Kind), append(reasons, guard.Text)
		}
	}
	if len(kinds) == 0 {
		return Judgement{Verdict: NotReached, Reason: "both accesses ran, but never on one object from the report's callers"}, nil
	}
	if slices.Contains(kinds, "ordered") && (r.Sides[0].Reordered || r.Sides[1].Reordered) {
		return Judgement{Verdict: Inconclusive, Reason: "KCSAN reordered one access to model a missing barrier, and the guest's processors reorder nothing"}, nil
	}
	slices.Sort(kinds)
	slices.Sort(reasons)
	return Judgement{Verdict: KeptApart, FixedBy: slices.Compact(kinds), Reason: strings.Join(slices.Compact(reasons), "; ")}, nil
}
