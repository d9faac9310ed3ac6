package fields

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A guess is that a struct starts at an address.
type guess struct {
	of    uint32
	start trace.Addr
}

type candidate struct {
	guess
	votes int // the distinct members that were seen where the guess puts them
}

const (
	// Two members can agree by chance: many structs have a lock after their flags.
	quorum = 3
	// A struct that fills its allocation exactly is worth two members more, if it has two.
	exactFit = 2
	// A name that the access's own line mentions beats one with a few more votes.
	ownMention = 4
	// A member's name that no more structs have says something on its own.
	rareName = 4
)

// An election is the votes on one object.
type election struct {
	votes  map[guess]int
	strong []candidate // those with a quorum, the strongest first
}

// A ballot is a guess, and the member that it was made from.
type ballot struct {
	guess
	member *messages.Member
}

// ballots yields the guesses that one access gives rise to.
func (v *View) ballots(r trace.Record, object *Object) iter.Seq[ballot] {
	l := v.namer.layouts
	return func(yield func(ballot) bool) {
		if r.Kind != trace.Access && r.Kind != trace.Hold {
			return // a lock's record points into the lock, and has no size
		}
		for _, name := range v.namer.mentionsAt(r.PC) {
			for _, m := range l.byName[name] {
				if !m.suits(r) || !object.holds(m.start(r), l.structs[m.of]) {
					continue
				}
				if !yield(ballot{guess{m.of, m.start(r)}, m.Member}) {
					return
				}
			}
		}
	}
}

// elect counts the votes of some accesses to an object.
func (v *View) elect(object *Object, touches iter.Seq[int]) *election {
	type touch struct {
		pc   trace.PC
		addr trace.Addr
	}
	e := &election{votes: map[guess]int{}}
	touched, cast := map[touch]bool{}, map[ballot]bool{}
	for seq := range touches {
		r := v.trace[seq]
		if touched[touch{r.PC, r.Addr}] {
			continue
		}
		touched[touch{r.PC, r.Addr}] = true
		for b := range v.ballots(r, object) {
			if !cast[b] {
				cast[b] = true
				e.votes[b.guess]++
			}
		}
	}
	for g, n := range e.votes {
		if n > 1 && g.start == object.Start && v.namer.layouts.structs[g.of].Size == object.Size {
			n += exactFit
		}
		if n >= quorum {
			e.strong = append(e.strong, candidate{g, n})
		}
	}
	slices.SortFunc(e.strong, func(a, b candidate) int { return cmp.Compare(b.votes, a.votes) })
	return e
}

// candidates returns those that can win at an access: the strong ones, and
// the weak ones that its own line speaks for with a rare name.
func (v *View) candidates(seq int) []candidate {
	r, id := v.trace[seq], v.objects.owner[seq]
	e := v.elections[id]
	if v.objects.onStack(seq, r.Addr) {
		e = v.elect(v.Object(seq), frameTouches(v.trace, seq))
	} else if e == nil {
		e = v.elect(v.Object(seq), v.objects.touches(id))
		v.elections[id] = e
	}
	candidates := slices.Clip(e.strong)
	for b := range v.ballots(r, v.Object(seq)) {
		// A bare hlist_bl_head, as in a hash table, casts no vote against the one struct that also has a "first".
		l, name := v.namer.layouts, b.member.Name
		if len(l.byName[name]) <= rareName && (!l.everyday[name] || e.votes[b.guess] > 1) {
			candidates = append(candidates, candidate{b.guess, e.votes[b.guess]})
		}
	}
	return candidates
}

// suits reports whether an access could be to the start of the member.
func (m placed) suits(r trace.Record) bool {
	switch {
	case m.BitField:
		return r.Size <= 8
	case m.Type != 0 || m.Stride > 0:
		return r.Size <= m.Size || m.Size == 0
	default:
		return r.Size == m.Size
	}
}

// start returns where the member's struct starts, if the access is to the member.
// The compiler touches a bit field together with its neighbours.
func (m placed) start(r trace.Record) trace.Addr {
	if m.BitField {
		return r.Addr - trace.Addr(m.offset-m.offset%r.Size)
	}
	return r.Addr - trace.Addr(m.offset)
}

// A struct may reach past an object that it starts with, as a folio does past its first page's struct.
func (o *Object) holds(start trace.Addr, s *messages.Struct) bool {
	return o.Size == 0 || start == o.Start || start >= o.Start && start+trace.Addr(s.Size) <= o.Start+trace.Addr(o.Size)
}

// decide takes the name that the strongest candidates give an address. It
// leaves the name empty if they differ, or if they are weak.
func (l *layouts) decide(candidates []candidate, addr trace.Addr, at span) (winner Field) {
	best := 0
	for _, c := range candidates {
		if c.votes*ownMention < best || addr < c.start || addr-c.start >= trace.Addr(l.extent(c.of)) {
			continue
		}
		at.offset = uint32(addr - c.start)
		field, weight := l.member(c.of, at), c.votes
		if field.Member != nil && slices.ContainsFunc(strings.Split(field.Name, ".")[1:], at.names) {
			weight *= ownMention
		}
		switch {
		case weight < quorum || weight < best:
		case weight > best:
			winner, best = field, weight
		case field.Name != winner.Name:
			winner = Field{}
		}
	}
	return winner
}

func (s span) names(member string) bool {
	return slices.Contains(s.mentioned, strings.TrimSuffix(member, "[]"))
}

// extent is a struct's size, or more if it ends in a flexible array.
func (l *layouts) extent(of uint32) uint32 {
	s := l.structs[of]
	if last := s.Members[len(s.Members)-1]; last.Size == 0 && last.Stride > 0 {
		return s.Size + pageSize/4
	}
	return s.Size
}
