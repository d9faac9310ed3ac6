package coverage

import (
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A Set is the merged coverage of many runs. Its zero value is empty.
type Set struct {
	branches, aliases, orders elements
}

type elements map[uint64]struct{}

// Add merges coverage into the set.
func (s *Set) Add(c *messages.Coverage) {
	s.branches.add(c.GetBranches())
	s.aliases.add(c.GetAliases())
	s.orders.add(c.GetOrders())
}

// Lacks returns the part of c that is not in the set.
func (s *Set) Lacks(c *messages.Coverage) *messages.Coverage {
	return &messages.Coverage{
		Branches: s.branches.lacks(c.GetBranches()),
		Aliases:  s.aliases.lacks(c.GetAliases()),
		Orders:   s.orders.lacks(c.GetOrders()),
	}
}

// HasAlias reports whether a read has been seen to get a write's value.
func (s *Set) HasAlias(write, read trace.PC) bool {
	_, has := s.aliases[Pair(write, read)]
	return has
}

// Len returns how many branch edges and alias pairs the set holds.
func (s *Set) Len() (branches, aliases int) { return len(s.branches), len(s.aliases) }

// Orders returns how many forced orders the set holds.
func (s *Set) Orders() int { return len(s.orders) }

func (e *elements) add(more []uint64) {
	if *e == nil {
		*e = elements{}
	}
	for _, element := range more {
		(*e)[element] = struct{}{}
	}
}

func (e *elements) lacks(offered []uint64) (missing []uint64) {
	for _, element := range offered {
		if _, has := (*e)[element]; !has {
			missing = append(missing, element)
		}
	}
	return missing
}
