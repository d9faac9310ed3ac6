// Package conflict looks closely at two racing accesses: the field, the values,
// and what the code around them does. From that it sorts the race.
package conflict

import (
	"github.com/fsrace/fsrace/analysis/internal/fields"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/detect"
)

// A Conflict is two racing accesses. A is the earlier one, or the one that was held.
type Conflict struct {
	detect.Pair
	A, B Access
}

// Conflict returns that of a pair.
func (r *Run) Conflict(pair detect.Pair) Conflict {
	return Conflict{pair, r.At(pair.First), r.At(pair.Second)}
}

// Lines returns the source lines of the two, sorted.
func (c Conflict) Lines() string {
	a, b := c.A.line(), c.B.line()
	return min(a, b) + " " + max(a, b)
}

// Collided tells a collision from a prediction.
func (c Conflict) Collided() bool { return c.Hold != 0 }

// BothWrite tells two writes from a read and a write.
func (c Conflict) BothWrite() bool { return c.A.Writes() && c.B.Writes() }

// IsRacedOn reports whether an access touches the bytes that the two have in common.
// A copy of a whole struct covers many fields that have no part in the race.
func (c Conflict) IsRacedOn(a Access) bool { return a.Overlaps(c.A.Record) && a.Overlaps(c.B.Record) }

// roles returns the write and the other access.
func (c Conflict) roles() (writer, other Access) {
	if c.A.Writes() {
		return c.A, c.B
	}
	return c.B, c.A
}

// Field returns what the two race on. A copy of a whole struct says less than
// an access to one member. Where a union or bit fields give the bytes two names,
// the writer's counts, so that all races with one writer are in one group.
func (c Conflict) Field() *fields.Field {
	writer, other := c.roles()
	first, second := writer.field(), other.field()
	isCopy := other.Size < writer.Size && writer.Size > 8
	if isCopy || c.BothWrite() && other.Size == writer.Size && second.Name < first.Name {
		first, second = second, first
	}
	if first.Name == "" {
		return second
	}
	return first
}
