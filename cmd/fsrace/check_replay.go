package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/storage"
)

// The campaign stops after each round, to replay in the base what it has found. Rounds
// double in length, so that a plain fault is told soon and a long check seldom stops.
const firstRound, longestRound = 10 * time.Second, time.Minute

// hunt goes on until the time is up and all that it found has been replayed. Ctrl-C ends it with what it has.
func (c *check) hunt(
	ctx context.Context, store *storage.Store, suppressions []analysis.Suppression,
) (findings actors.Findings, err error) {
	round, end := firstRound, time.Now().Add(c.duration)
	if c.runs.n > 0 {
		round = c.duration
	}
	for ; err == nil && ctx.Err() == nil && time.Now().Before(end) && !c.decided(); c.seed++ {
		c.duration = max(min(round, time.Until(end)), time.Second)
		round = min(2*round, longestRound)
		if _, err = c.takeTurns(ctx, store, c.plan); err == nil {
			findings, err = actors.ReadFindings(context.WithoutCancel(ctx), store, suppressions, c.campaigns...)
		}
		for i := 0; err == nil && i < len(c.campaigns); i++ {
			if err = c.replayCrashes(ctx, findings, i); err == nil {
				err = c.replayRaces(ctx, findings, i)
			}
		}
		if c.runs.n > 0 {
			break
		}
	}
	if errors.Is(err, context.Canceled) && findings.Rules != nil {
		err = nil
	}
	return findings, err
}

func (c *check) decided() bool { return c.first && c.guilty }

// weighBlame tells the user at once of what fails.
func (c *check) weighBlame(blame actors.Blame, what string) {
	if blame.Fails() {
		c.guilty = true
		c.progress.note(fmt.Sprintf("%s: %s", blame, strings.Map(printable, what)))
	}
}

func (c *check) replayCrashes(ctx context.Context, findings actors.Findings, campaign int) error {
	pending := slices.DeleteFunc(c.comparison.PendingCrashes(findings), func(crash actors.Crash) bool {
		return crash.Campaign.Id != c.campaigns[campaign].Id
	})
	if len(pending) == 0 || c.decided() {
		return nil
	}
	return c.withHunter(ctx, c.base, c.plan.targets[campaign], func(base actors.Hunter) error {
		return c.withHunter(ctx, c.guest, c.plan.targets[campaign], func(patched actors.Hunter) error {
			for i := 0; i < len(pending) && !c.decided(); i++ {
				if err := c.comparison.ReplayCrash(ctx, patched, base, pending[i]); err != nil {
					return err
				}
				c.weighBlame(c.comparison.BlameCrash(pending[i]), pending[i].Title)
			}
			return nil
		})
	})
}

func (c *check) replayRaces(ctx context.Context, findings actors.Findings, campaign int) error {
	pending := slices.DeleteFunc(c.comparison.Pending(findings), func(race analysis.Race) bool {
		return race.Campaign.Id != c.campaigns[campaign].Id
	})
	if len(pending) == 0 || c.decided() {
		return nil
	}
	return c.withHunter(ctx, c.base, c.plan.targets[campaign], func(base actors.Hunter) error {
		for i := 0; i < len(pending) && !c.decided(); i++ {
			race := pending[i]
			if err := c.comparison.Replay(ctx, base, race); err != nil {
				return err
			}
			blame, _ := c.comparison.Blame(findings, race)
			c.weighBlame(blame, strings.Join(race.Functions, " / ")+" on "+race.Field)
		}
		return nil
	})
}

// baseStarts reports whether the base boots, and mounts and ages each image.
func (c *check) baseStarts(ctx context.Context) bool {
	return !slices.ContainsFunc(c.tested, func(target actors.Target) bool {
		return c.withHunter(ctx, c.base, target, func(base actors.Hunter) error {
			_, err := base.VM.Run(ctx, nil, nil)
			return err
		}) != nil
	})
}
