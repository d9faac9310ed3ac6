package evolve

import (
	"slices"
	"strings"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/messages"
)

const (
	maxPartners = 8
	// Most fields have no two sites left that a lock does not keep apart.
	draws = 50
	// The partner's thread starts its call at the same point, so it comes soon or never.
	pairTries, pairPatienceUS = 2, 20_000
)

// A touch is a site at which one call of a seed uses a field.
type touch struct {
	*messages.SiteStat
	seed    prog.Prog
	call    int
	inFocus bool
}

// fields knows which seeds touch each field.
type fields struct {
	written        []string // in the order in which they became known
	racy           []string // likewise, those with a race that no rule hides
	isRacy         map[string]bool
	turn           int // in racy
	focused        []touch
	writes, others map[string][]touch
	tried          map[[2]uint32]bool // or seen to race
}

func newFields() fields {
	return fields{isRacy: map[string]bool{}, writes: map[string][]touch{}, others: map[string][]touch{}, tried: map[[2]uint32]bool{}}
}

func sites(a, b uint32) [2]uint32 { return [2]uint32{min(a, b), max(a, b)} }

func (f *fields) ready() bool { return len(f.written) > 0 }

func (f *fields) notice(race *messages.Race) {
	if race.HiddenBy != "" {
		return
	}
	if f.tried[sites(race.First.GetPc(), race.Second.GetPc())] = true; !f.isRacy[race.Field] {
		f.racy, f.isRacy[race.Field] = append(f.racy, race.Field), true
	}
}

func (f *fields) add(seed prog.Prog, touches []*messages.Touch, focus func(*messages.SiteStat) bool) {
	for _, t := range touches {
		if int(t.Call) >= len(seed) || t.Site == nil {
			continue
		}
		field, this := t.Site.Field, touch{t.Site, seed, int(t.Call), focus != nil && focus(t.Site)}
		if this.inFocus {
			f.focused = append(f.focused, this)
		}
		if f.others[field] = append(f.others[field], this); !this.Writes {
			continue
		}
		if f.writes[field] = append(f.writes[field], this); len(f.writes[field]) == 1 {
			f.written = append(f.written, field)
		}
	}
}

// gather returns a program in which a call that writes a field meets several that
// touch it too, on one file. The holds keep the sides waiting for each other, and
// the checker sees to the pairs that they miss.
func (f *fields) gather(g prog.Generator, draw func(prog.Generator) (touch, []touch)) (p prog.Prog, holds []*messages.Hold) {
	hold := func(pc, partner uint32) {
		if !messages.HoldsAt(holds, pc) {
			holds = append(holds, &messages.Hold{Pc: pc, Partner: partner, Tries: pairTries, PatienceUs: pairPatienceUS})
		}
	}
	writer, partners := draw(g)
	if len(partners) == 0 {
		return nil, nil
	}
	p = writer.excerpt(g)
	centre := p[len(p)-1]
	for _, partner := range unlike(partners) {
		other := partner.excerpt(g)
		if len(holds) > 0 && len(p)+len(other) > maxCalls || slices.Concat(p, other).CheckSize() != nil {
			break
		}
		p = g.Meet(p, slices.Index(p, centre), other, len(other)-1)
		f.tried[sites(writer.Pc, partner.Pc)] = true
		hold(writer.Pc, partner.Pc)
		hold(partner.Pc, writer.Pc)
	}
	for _, call := range p {
		call.Thread %= g.Threads
	}
	return p, holds
}

// draw mostly takes the fields that are known to race, in turn. Their locking is loose,
// where that of most others only looks so, for want of names for their ordering.
func (f *fields) draw(g prog.Generator) (writer touch, partners []touch) {
	racy := len(f.racy) > 0 && g.IntN(3) > 0
	for range draws {
		field := f.written[g.IntN(len(f.written))]
		if racy {
			field, f.turn = f.racy[f.turn%len(f.racy)], f.turn%len(f.racy)+1
		}
		if len(f.writes[field]) == 0 {
			continue
		}
		writer = f.writes[field][g.IntN(len(f.writes[field]))]
		for _, i := range g.Perm(len(f.others[field])) {
			if other := f.others[field][i]; !f.tried[sites(writer.Pc, other.Pc)] && mayRace(writer, other) {
				partners = append(partners, other)
			}
		}
		if len(partners) > 0 {
			break
		}
	}
	return writer, partners
}

// promising returns a site in focus that no lock keeps from some others, and those. A whole function in focus
// has many sites, so it seldom takes one on a field that is known to race.
func (f *fields) promising(g prog.Generator) (t touch, rivals []touch) {
	for range draws {
		t = f.focused[g.IntN(len(f.focused))]
		if rivals = f.writes[t.Field]; t.Writes {
			rivals = f.others[t.Field]
		}
		rivals = slices.DeleteFunc(slices.Clone(rivals), func(other touch) bool { return !mayRace(t, other) })
		if len(rivals) > 0 && (!f.isRacy[t.Field] || g.IntN(8) == 0) {
			break
		}
	}
	return t, rivals
}

// drawFocused takes pairs that have been tried too, since there are few, and prefers those that are wholly in focus.
func (f *fields) drawFocused(g prog.Generator) (writer touch, partners []touch) {
	t, rivals := f.promising(g)
	if both := slices.DeleteFunc(slices.Clone(rivals), func(other touch) bool { return !other.inFocus }); len(both) > 0 && g.IntN(3) > 0 {
		rivals = both
	}
	g.Rand.Shuffle(len(rivals), func(a, b int) { rivals[a], rivals[b] = rivals[b], rivals[a] })
	if t.Writes || len(rivals) == 0 {
		return t, rivals
	}
	return rivals[0], []touch{t}
}

// focusedSeed has its threads turned, so that two copies of one seed run side by side. Now and then it is
// any seed in focus, which may lead to a site that has not been reached.
func (f *fields) focusedSeed(g prog.Generator) prog.Prog {
	t := f.focused[g.IntN(len(f.focused))]
	if g.IntN(3) > 0 {
		t, _ = f.promising(g)
	}
	return turned(g, t.seed)
}

// unlike returns the first few touches that are not by the same kind of call. One
// call often has many of a field's sites, and the checker sees them all.
func unlike(touches []touch) (few []touch) {
	for _, t := range touches {
		if len(few) < maxPartners && !slices.ContainsFunc(few, func(other touch) bool { return t.seed[t.call].IsLike(other.seed[other.call]) }) {
			few = append(few, t)
		}
	}
	return few
}

// excerpt varies in how much of the seed it takes, since the site may be reached only in some state.
func (t touch) excerpt(g prog.Generator) prog.Prog {
	return t.seed.Excerpt(t.call, max(0, g.IntN(6)-2))
}

// mayRace goes by the names of locks, since the two sites have not met on one object yet.
func mayRace(a, b touch) bool {
	return (!a.Marked || !b.Marked) && !slices.ContainsFunc(a.Locks, func(lock string) bool {
		name, shared := strings.CutSuffix(lock, messages.SharedSuffix)
		return slices.Contains(b.Locks, name) || !shared && slices.Contains(b.Locks, name+messages.SharedSuffix)
	})
}
