package evolve

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/text"
)

// Seeds is a set of programs that hands out the least used. Its zero value is empty.
type Seeds struct {
	byUses [][]prog.Prog
	known  map[[sha256.Size]byte]bool
}

func fingerprint(p prog.Prog) [sha256.Size]byte {
	return sha256.Sum256([]byte(strings.Join(text.Format(p), "\n")))
}

// Len is the number of seeds.
func (s *Seeds) Len() int { return len(s.known) }

// Has reports whether a program is a seed.
func (s *Seeds) Has(p prog.Prog) bool { return s.known[fingerprint(p)] }

// Add reports whether a program became a seed, which an empty or a known one does not.
func (s *Seeds) Add(p prog.Prog) bool {
	if len(p) == 0 || s.Has(p) {
		return false
	}
	if s.known == nil {
		s.known = map[[sha256.Size]byte]bool{}
	}
	s.known[fingerprint(p)] = true
	s.put(p, 0)
	return true
}

func (s *Seeds) put(p prog.Prog, uses int) {
	if uses == len(s.byUses) {
		s.byUses = append(s.byUses, nil)
	}
	s.byUses[uses] = append(s.byUses[uses], p)
}

// Use returns a copy of one of the least-used seeds, of which there must be one.
func (s *Seeds) Use(g prog.Generator) prog.Prog {
	uses := slices.IndexFunc(s.byUses, func(peers []prog.Prog) bool { return len(peers) > 0 })
	peers := s.byUses[uses]
	i := g.IntN(len(peers))
	p := peers[i]
	peers[i], s.byUses[uses] = peers[len(peers)-1], peers[:len(peers)-1]
	s.put(p, uses+1)
	return turned(g, p)
}

// turned returns a copy. Which thread is which means nothing within a seed, and much once it is merged.
func turned(g prog.Generator, p prog.Prog) prog.Prog {
	p, turn := p.Clone(), g.IntN(g.Threads)
	for _, call := range p {
		call.Thread = (call.Thread + turn) % g.Threads
	}
	return p
}

// Merge merges the two least-used seeds, and more while that is too short for a run.
func (s *Seeds) Merge(g prog.Generator) prog.Prog {
	p := g.Merge(s.Use(g), s.Use(g))
	for len(p) < minCalls {
		p = g.Merge(p, s.Use(g))
	}
	return p
}
