package evolve

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/text"
)

type fingerprint [sha256.Size]byte

func fingerprintOf(p prog.Prog) fingerprint {
	return sha256.Sum256([]byte(strings.Join(text.Format(p), "\n")))
}

type seed struct {
	program prog.Prog
	key     uint64 // the start of its fingerprint, by which a saved state knows it
}

// seeds is a set of programs that hands out the least used.
type seeds struct {
	all    []seed // in the order in which they were added
	known  map[fingerprint]bool
	byUses map[uint32][]seed // with no empty list
}

func newSeeds() seeds { return seeds{known: map[fingerprint]bool{}, byUses: map[uint32][]seed{}} }

func (s *seeds) has(p prog.Prog) bool { return s.known[fingerprintOf(p)] }

// add passes over a program that is empty or known.
func (s *seeds) add(p prog.Prog) {
	hash := fingerprintOf(p)
	if len(p) == 0 || s.known[hash] {
		return
	}
	added := seed{program: p, key: binary.BigEndian.Uint64(hash[:])}
	s.known[hash] = true
	s.all = append(s.all, added)
	s.byUses[0] = append(s.byUses[0], added)
}

// use returns a copy of one of the least-used seeds, of which there must be one.
func (s *seeds) use(g prog.Generator) prog.Prog {
	uses := slices.Min(slices.Collect(maps.Keys(s.byUses)))
	peers := s.byUses[uses]
	i := g.IntN(len(peers))
	used := peers[i]
	last := len(peers) - 1
	peers[i] = peers[last]
	s.byUses[uses] = peers[:last]
	if last == 0 {
		delete(s.byUses, uses)
	}
	s.byUses[uses+1] = append(s.byUses[uses+1], used)
	return turned(g, used.program)
}

// turned returns a copy. Which thread is which means nothing within a seed, and much once it is merged.
func turned(g prog.Generator, p prog.Prog) prog.Prog {
	p = p.Clone()
	turn := g.IntN(g.Threads)
	for _, call := range p {
		call.Thread = (call.Thread + turn) % g.Threads
	}
	return p
}

// merge merges the two least-used seeds, and more while that is too short for a run.
func (s *seeds) merge(g prog.Generator) prog.Prog {
	p := g.Merge(s.use(g), s.use(g))
	for len(p) < minCalls {
		p = g.Merge(p, s.use(g))
	}
	return p
}
