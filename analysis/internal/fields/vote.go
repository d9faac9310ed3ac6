package fields

import (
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
	// A struct that fills its allocation exactly is worth as much as two members.
	exactFit = 2
	// A name that the access's own line mentions beats one with a few more votes.
	ownMention = 4
)

// elect counts the votes of all accesses to an object.
func (v *View) elect(id int32) (candidates []candidate) {
	type touch struct {
		pc   trace.PC
		addr trace.Addr
	}
	type ballot struct {
		guess
		member *messages.Member
	}
	l, object := v.namer.layouts, v.objects.all[id]
	touched, cast, votes := map[touch]bool{}, map[ballot]bool{}, map[guess]int{}
	for seq := range v.objects.touches(id) {
		r := v.trace[seq]
		if r.Kind != trace.Access && r.Kind != trace.Hold || touched[touch{r.PC, r.Addr}] {
			continue
		}
		touched[touch{r.PC, r.Addr}] = true
		for _, name := range v.namer.mentionsAt(r.PC) {
			for _, m := range l.byName[name] {
				b := ballot{guess{m.of, m.start(r)}, m.Member}
				if m.suits(r) && object.holds(b.start, l.structs[m.of]) && !cast[b] {
					cast[b] = true
					votes[b.guess]++
				}
			}
		}
	}
	for g, n := range votes {
		if g.start == object.Start && l.structs[g.of].Size == object.Size {
			n += exactFit
		}
		candidates = append(candidates, candidate{g, n})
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

func (o Object) holds(start trace.Addr, s *messages.Struct) bool {
	return o.Size == 0 || start >= o.Start && start+trace.Addr(s.Size) <= o.Start+trace.Addr(o.Size)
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
