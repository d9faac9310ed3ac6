package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/fsrace/fsrace/actors/ledger"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/focus"
	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/messages"
)

// Most programs never come to a standing hold, which then costs nothing. The patience of
// all the holds in one run must stay short of what the guest takes for a hang.
const maxCarried, standingHoldsARun = 200, 4

// confirmations is the source of the runs that try to make predictions happen, as their oracles plan them.
type confirmations struct {
	ledger, siblings *ledger.Ledger
	focus            *focus.Focus
	takes            func(*messages.Finding) bool
	oneProgram       bool // so a prediction that is made again is hardly likelier to come true

	waiting     []*prediction // those that have tries left, the oldest first
	unconfirmed []*prediction // races that have none left, and that no rule hides
	byKey       map[predictionKey]*prediction
	predictions map[finding.Variant]int
	yields      map[string]groupYield
	inFlight    map[uint64][]*prediction // by run

	// What review works out. It goes through all that wait, and so only after a change.
	changed     bool
	ranked      []*prediction // the cheapest first
	urgentCount int
}

// A groupYield is how the tries at one group's predictions have gone, the routine ones aside.
type groupYield struct{ tries, shown int }

func newConfirmations(own, siblings *ledger.Ledger, f *focus.Focus, takes func(*messages.Finding) bool) *confirmations {
	return &confirmations{
		ledger: own, siblings: siblings, focus: f, takes: takes, byKey: map[predictionKey]*prediction{},
		predictions: map[finding.Variant]int{}, yields: map[string]groupYield{}, inFlight: map[uint64][]*prediction{},
	}
}

func (c *confirmations) Notice(f *messages.Finding) {
	c.changed = true
	variant := finding.VariantOf(f)
	switch {
	case !c.takes(f):
	case f.Shown():
		c.addYield(f.Group, groupYield{shown: 1})
	case !f.Confirmed && !c.siblings.Settled(variant) && c.byKey[keyOf(f)] == nil:
		p := &prediction{Finding: f, earlier: c.predictions[variant], closeness: c.focus.Closeness(f)}
		if c.oneProgram && p.earlier > 0 && !c.isAwaited(p) {
			return
		}
		c.waiting = append(c.waiting, p)
		c.byKey[keyOf(f)] = p
		c.predictions[variant]++
	}
}

func (c *confirmations) addYield(group string, more groupYield) {
	y := c.yields[group]
	c.yields[group] = groupYield{y.tries + more.tries, y.shown + more.shown}
}

// Next aims at the most promising prediction. A first try takes others of its run along.
func (c *confirmations) Next(d draw) *messages.RunRequested {
	c.review()
	first := slices.IndexFunc(c.ranked, func(p *prediction) bool { return p.isReady(d.now) })
	if first < 0 {
		return nil
	}
	best := c.ranked[first]
	request := &messages.RunRequested{Goal: messages.Goal_GOAL_CONFIRM, Program: best.Program, Predictor: best.Kind}
	aimed := []*messages.Finding{best.Finding}
	if best.tries > 0 {
		request.Schedule = analysis.Plan(best.Finding)[best.tries]
	} else {
		for _, p := range c.ranked[first+1:] {
			if p.goesWith(best) && p.isReady(d.now) {
				aimed = append(aimed, p.Finding)
			}
		}
		request.Schedule, aimed = analysis.PlanTogether(aimed)
	}
	for _, f := range aimed {
		p := c.byKey[keyOf(f)]
		p.inFlight = true
		c.inFlight[d.run] = append(c.inFlight[d.run], p)
	}
	return request
}

func (c *confirmations) Learn(judged *messages.RunJudged, now time.Time) []*messages.Event {
	tried := &messages.ConfirmationTried{RunId: judged.Request.RunId, Predictions: c.land(judged.Request.RunId, now)}
	if len(tried.Predictions) == 0 {
		return nil
	}
	return []*messages.Event{{Change: &messages.Event_ConfirmationTried{ConfirmationTried: tried}}}
}

// Lose counts a run that always fails as a try, or it would be asked for without end.
func (c *confirmations) Lose(run uint64, setAside bool) {
	aimed := c.land(run, time.Time{})
	if setAside {
		c.countTries(aimed)
	}
}

func (c *confirmations) land(run uint64, now time.Time) (aimed []*messages.Prediction) {
	for _, p := range c.inFlight[run] {
		p.inFlight, p.lastTried = false, now
		aimed = append(aimed, keyOf(p.Finding).name())
	}
	delete(c.inFlight, run)
	return aimed
}

func (c *confirmations) countTries(names []*messages.Prediction) {
	for _, name := range names {
		p := c.byKey[keyNamed(name)]
		if p == nil {
			continue
		}
		p.tries++
		c.changed = true
		if !race.Routine(p.Finding) {
			c.addYield(p.Group, groupYield{tries: 1})
		}
	}
}

func (c *confirmations) Done() bool {
	c.review()
	return len(c.waiting) == 0
}

// urgent counts the findings that the user waits for, and that have not had their best tries yet.
func (c *confirmations) urgent() int {
	c.review()
	return c.urgentCount
}

// isAwaited reports whether the user sees a finding as predicted.
func (c *confirmations) isAwaited(p *prediction) bool {
	return p.HiddenBy == "" && !c.ledger.Happened(p.Id)
}

func (c *confirmations) review() {
	if !c.changed {
		return
	}
	c.changed = false
	c.prune()
	urgent := map[string]bool{}
	for _, p := range c.waiting {
		p.cost = c.cost(p)
		if p.earlier == 0 && p.tries < 3 && c.isAwaited(p) {
			urgent[p.Id] = true
		}
	}
	c.urgentCount = len(urgent)
	c.ranked = append(c.ranked[:0], c.waiting...)
	slices.SortStableFunc(c.ranked, func(a, b *prediction) int { return cmp.Compare(a.cost, b.cost) })
}

func (c *confirmations) prune() {
	isSettled := func(p *prediction) bool { return c.ledger.Settled(finding.VariantOf(p.Finding)) }
	c.waiting = slices.DeleteFunc(c.waiting, func(p *prediction) bool {
		if !isSettled(p) && !p.isSpent() {
			return false
		}
		delete(c.byKey, keyOf(p.Finding))
		if p.Race != nil && p.HiddenBy == "" && p.earlier == 0 {
			c.unconfirmed = append(c.unconfirmed, p)
		}
		return true
	})
	c.unconfirmed = slices.DeleteFunc(c.unconfirmed, isSettled)
}

// cost orders predictions by how unlikely a try is to bring news that the user sees.
// Those that the user does not wait for are tried while their group pays.
func (c *confirmations) cost(p *prediction) int {
	cost, yield := 2*p.tries+p.earlier-5*p.closeness, c.yields[p.Group]
	switch {
	case c.isAwaited(p):
		return cost
	case race.Routine(p.Finding) && c.ledger.Happened(p.Group):
		return cost + 13
	case race.Routine(p.Finding):
		return cost + 10
	default:
		return cost + 2 + min(8, yield.tries/(2*yield.shown+1))
	}
}

// standingHolds returns some for an exploring run to carry, for the unconfirmed races whose turn it is.
func (c *confirmations) standingHolds() (holds []*messages.Hold) {
	turn := slices.Clone(c.unconfirmed[:min(len(c.unconfirmed), standingHoldsARun)])
	c.unconfirmed = c.unconfirmed[len(turn):]
	for _, p := range turn {
		if hold := race.StandingHold(p.Race); !messages.HoldsAt(holds, hold.Pc) {
			holds = append(holds, hold)
		}
		p.carried++
		if p.carried < maxCarried {
			c.unconfirmed = append(c.unconfirmed, p)
		}
	}
	return holds
}
