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
	paired         map[uint64]bool // the pairs of sites that a program has brought together
	raced          map[uint64]bool // and those that are known to race
}

func newFields() fields {
	return fields{
		isRacy: map[string]bool{},
		writes: map[string][]touch{},
		others: map[string][]touch{},
		paired: map[uint64]bool{},
		raced:  map[uint64]bool{},
	}
}

// sitePair has the lower site in its high half.
func sitePair(a, b uint32) uint64 { return uint64(min(a, b))<<32 | uint64(max(a, b)) }

func (f *fields) tried(a, b touch) bool {
	pair := sitePair(a.Pc, b.Pc)
	return f.paired[pair] || f.raced[pair]
}

func (f *fields) ready() bool { return len(f.written) > 0 }

func (f *fields) notice(race *messages.Race) {
	if race.HiddenBy != "" {
		return
	}
	f.raced[sitePair(race.First.GetPc(), race.Second.GetPc())] = true
	if !f.isRacy[race.Field] {
		f.isRacy[race.Field] = true
		f.racy = append(f.racy, race.Field)
	}
}

func (f *fields) add(seed prog.Prog, touches []*messages.Touch, focus func(*messages.SiteStat) bool) {
	for _, t := range touches {
		if int(t.Call) >= len(seed) || t.Site == nil {
			continue
		}
		field := t.Site.Field
		this := touch{SiteStat: t.Site, seed: seed, call: int(t.Call), inFocus: focus != nil && focus(t.Site)}
		if this.inFocus {
			f.focused = append(f.focused, this)
		}
		f.others[field] = append(f.others[field], this)
		if !this.Writes {
			continue
		}
		f.writes[field] = append(f.writes[field], this)
		if len(f.writes[field]) == 1 {
			f.written = append(f.written, field)
		}
	}
}

// A drawer chooses a site that writes a field, and others that may race with it.
type drawer func(prog.Generator) (writer touch, partners []touch)

// gather returns a program in which a call that writes a field meets several that
// touch it too, on one file. The holds keep the sides waiting for each other, and
// the checker sees to the pairs that they miss.
func (f *fields) gather(g prog.Generator, draw drawer) (p prog.Prog, holds []*messages.Hold) {
	hold := func(pc, partner uint32) {
		if !messages.HoldsAt(holds, pc) {
			h := &messages.Hold{Pc: pc, Partner: partner, Tries: pairTries, PatienceUs: pairPatienceUS}
			holds = append(holds, h)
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
		f.paired[sitePair(writer.Pc, partner.Pc)] = true
		hold(writer.Pc, partner.Pc)
		hold(partner.Pc, writer.Pc)
	}
	return onThreads(p, g.Threads), holds
}

// draw mostly takes the fields that are known to race, in turn. Their locking is loose,
// where that of most others only looks so, for want of names for their ordering.
func (f *fields) draw(g prog.Generator) (writer touch, partners []touch) {
	racy := len(f.racy) > 0 && g.IntN(3) > 0
	for range draws {
		field := f.written[g.IntN(len(f.written))]
		if racy {
			f.turn %= len(f.racy)
			field = f.racy[f.turn]
			f.turn++
		}
		if len(f.writes[field]) == 0 {
			continue
		}
		writer = f.writes[field][g.IntN(len(f.writes[field]))]
		for _, i := range g.Perm(len(f.others[field])) {
			if other := f.others[field][i]; !f.tried(writer, other) && mayRace(writer, other) {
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
func (f *fields) promising(g prog.Generator) (t touch, partners []touch) {
	for range draws {
		t = f.focused[g.IntN(len(f.focused))]
		partners = f.writes[t.Field]
		if t.Writes {
			partners = f.others[t.Field]
		}
		partners = slices.DeleteFunc(slices.Clone(partners), func(other touch) bool { return !mayRace(t, other) })
		if len(partners) > 0 && (!f.isRacy[t.Field] || g.IntN(8) == 0) {
			break
		}
	}
	return t, partners
}

// drawFocused takes pairs that have been tried too, since there are few, and prefers those that are wholly in focus.
func (f *fields) drawFocused(g prog.Generator) (writer touch, partners []touch) {
	t, partners := f.promising(g)
	inFocus := slices.DeleteFunc(slices.Clone(partners), func(other touch) bool { return !other.inFocus })
	if len(inFocus) > 0 && g.IntN(3) > 0 {
		partners = inFocus
	}
	g.Rand.Shuffle(len(partners), func(a, b int) { partners[a], partners[b] = partners[b], partners[a] })
	if t.Writes || len(partners) == 0 {
		return t, partners
	}
	return partners[0], []touch{t}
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
		isLike := func(other touch) bool { return t.seed[t.call].IsLike(other.seed[other.call]) }
		if len(few) < maxPartners && !slices.ContainsFunc(few, isLike) {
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
