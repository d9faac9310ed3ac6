package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/fsrace/fsrace/actors/internal/ledger"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
)

// The ledger hears of a run at about the time that we do. Waiting this long
// before another try saves it if the last one collided.
const coolDown = 300 * time.Millisecond

// Most programs never come to an ambush, which then costs nothing. The patience of
// all the holds in one run must stay short of what the guest takes for a hang.
const maxAmbushes, ambushesARun = 200, 4

// A prediction is a predicted race, as one run witnessed it.
type prediction struct {
	race      *messages.Race
	earlier   int // witnesses of the same race
	closeness int // to the campaign's focus
	tries     int
	inFlight  bool
	landed    time.Time
	ambushes  int
	cost      int // as last worked out
}

func (p *prediction) name() *messages.Prediction {
	return &messages.Prediction{Race: p.race.Id, HiddenBy: p.race.HiddenBy, BothWrite: p.race.BothWrite, Lines: p.race.Lines, RunId: p.race.RunId}
}

func (p *prediction) ready(now time.Time) bool { return !p.inFlight && now.Sub(p.landed) >= coolDown }

func (p *prediction) land(now time.Time) { p.inFlight, p.landed = false, now }

// urgent reports whether the user sees the race as predicted, and waits for its confirmation.
func (p *prediction) urgent(known *ledger.Ledger) bool {
	return p.race.HiddenBy == "" && !known.Collided(p.race.Id)
}

// A record is how the tries at one finding's predictions have gone, the routine ones aside.
type record struct{ tries, shown int }

// cost orders predictions by how unlikely a try is to bring news that the user sees.
// Those that the user does not wait for are tried while their field pays.
func (b *backlog) cost(p *prediction, known *ledger.Ledger) int {
	cost, r := 2*p.tries+p.earlier-5*p.closeness, b.records[p.race.Finding]
	switch {
	case p.urgent(known):
		return cost
	case analysis.Routine(p.race) && known.Collided(p.race.Finding):
		return cost + 13
	case analysis.Routine(p.race):
		return cost + 10
	default:
		return cost + 2 + min(8, r.tries/(2*r.shown+1))
	}
}

func (b *backlog) note(finding string, tries, shown int) {
	r := b.records[finding]
	b.records[finding] = record{r.tries + tries, r.shown + shown}
}

func (b *backlog) collided(race *messages.Race) {
	if b.changed = true; race.Shown() {
		b.note(race.Finding, 0, 1)
	}
}

type witness struct {
	analysis.Variant
	run uint64
}

// A backlog is the predictions that have tries left, the oldest first.
type backlog struct {
	waiting   []*prediction
	stubborn  []*prediction // those that have none left, and that no rule hides
	byWitness map[witness]*prediction
	witnesses map[analysis.Variant]int
	records   map[string]record // by finding

	// What review works out. It goes through all that wait, and so only after a change.
	changed bool
	ranked  []*prediction // the cheapest first
	urgent  int           // the races whose urgent predictions have not had their best tries yet
}

func newBacklog() backlog {
	return backlog{byWitness: map[witness]*prediction{}, witnesses: map[analysis.Variant]int{}, records: map[string]record{}}
}

func (b *backlog) add(race *messages.Race, closeness int) {
	variant := analysis.VariantOf(race)
	p := &prediction{race: race, earlier: b.witnesses[variant], closeness: closeness}
	b.waiting, b.byWitness[witness{variant, race.RunId}] = append(b.waiting, p), p
	b.witnesses[variant]++
	b.changed = true
}

func (b *backlog) tried(names []*messages.Prediction) {
	for _, name := range names {
		variant := analysis.Variant{ID: name.Race, HiddenBy: name.HiddenBy, BothWrite: name.BothWrite, Lines: name.Lines}
		if p := b.byWitness[witness{variant, name.RunId}]; p != nil {
			b.changed = true
			if p.tries++; !analysis.Routine(p.race) {
				b.note(p.race.Finding, 1, 0)
			}
		}
	}
}

func (b *backlog) prune(known *ledger.Ledger) {
	b.waiting = slices.DeleteFunc(b.waiting, func(p *prediction) bool {
		variant := analysis.VariantOf(p.race)
		over := p.tries >= analysis.Tries(p.race) || known.Settled(variant)
		if over {
			delete(b.byWitness, witness{variant, p.race.RunId})
		}
		if over && p.race.HiddenBy == "" && p.earlier == 0 {
			b.stubborn = append(b.stubborn, p)
		}
		return over
	})
	b.stubborn = slices.DeleteFunc(b.stubborn, func(p *prediction) bool { return known.Settled(analysis.VariantOf(p.race)) })
}

// ambush returns holds for the stubborn predictions whose turn it is.
func (b *backlog) ambush() (holds []*messages.Hold) {
	turn := min(len(b.stubborn), ambushesARun)
	for _, p := range b.stubborn[:turn] {
		hold := analysis.Ambush(p.race)
		if p.ambushes++; !messages.HoldsAt(holds, hold.Pc) {
			holds = append(holds, hold)
		}
	}
	served := slices.DeleteFunc(slices.Clone(b.stubborn[:turn]), func(p *prediction) bool { return p.ambushes == maxAmbushes })
	b.stubborn = append(b.stubborn[turn:], served...)
	return holds
}

func (b *backlog) review(known *ledger.Ledger) {
	if !b.changed {
		return
	}
	b.prune(known)
	urgent := map[string]bool{}
	for _, p := range b.waiting {
		if p.cost = b.cost(p, known); p.earlier == 0 && p.tries < 3 && p.urgent(known) {
			urgent[p.race.Id] = true
		}
	}
	b.ranked = append(b.ranked[:0], b.waiting...)
	slices.SortStableFunc(b.ranked, func(a, b *prediction) int { return cmp.Compare(a.cost, b.cost) })
	b.changed, b.urgent = false, len(urgent)
}

// next returns a schedule for the most promising prediction of the last review and
// for others of its run, which are then in flight.
func (b *backlog) next(now time.Time) (*messages.Schedule, []*prediction) {
	first := slices.IndexFunc(b.ranked, func(p *prediction) bool { return p.ready(now) })
	if first < 0 {
		return nil, nil
	}
	best := b.ranked[first]
	var races []*messages.Race
	for _, p := range b.ranked[first:] {
		if p.batch() == best.batch() && p.ready(now) {
			races = append(races, p.race)
		}
	}
	return b.launch(analysis.Confirmation(races, best.tries))
}

// A batch is the predictions that one run can try together.
type batch struct {
	run   uint64
	tries int
}

func (p *prediction) batch() batch { return batch{p.race.RunId, p.tries} }

func (b *backlog) launch(schedule *messages.Schedule, races []*messages.Race) (_ *messages.Schedule, aimed []*prediction) {
	for _, race := range races {
		p := b.byWitness[witness{analysis.VariantOf(race), race.RunId}]
		p.inFlight, aimed = true, append(aimed, p)
	}
	return schedule, aimed
}
