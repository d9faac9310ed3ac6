package conflict

import (
	"regexp"
	"slices"

	"github.com/fsrace/fsrace/messages/trace"
)

// A Rule hides races of one sort, without deleting them. None names a file
// system's function or field.
type Rule struct {
	Name, Reason string
	hides        func(Conflict) bool
}

// Rules are tried in this order, on predictions and on collisions.
var Rules = []Rule{
	{"data_race", "an access is inside data_race(), so the kernel knows of the race and tolerates it", inDataRace},
	{"sequence-count", "a sequence count tells the reader to discard what it read", validated},
	{"tolerant-reader", "the reader is a helper that is written to race, such as list_empty_careful", tolerant},
	{"bit-lock", "one side tries for a bit lock, and the other has it and uses the rest of its word", contended},
	{"statistics", "the field's name says that it is a statistic, and no update can be lost", statistic},
	{"same-value", "the write stores the value that is there already", sameValue},
	{"other-bits", "the reader uses only bits that the write leaves alone", otherBits},
	{
		"hand-over",
		"the later side had read a value that was written after the earlier access; a collision lifts this rule",
		handedOver,
	},
}

// HiddenBy names the first rule that hides the race, or returns "".
func (c Conflict) HiddenBy() string {
	for _, rule := range Rules {
		if rule.hides(c) {
			return rule.Name
		}
	}
	return ""
}

func inDataRace(c Conflict) bool { return (c.A.Flags | c.B.Flags).Has(trace.InDataRace) }

func validated(c Conflict) bool {
	return !c.BothWrite() && (c.Validated || (c.A.Flags & c.B.Flags).Has(trace.InSequence))
}

var tolerantName = regexp.MustCompile(`_(?:careful|lockless)$|^waitqueue_active$|^bit_spin_`)

func tolerant(c Conflict) bool {
	_, reader := c.roles()
	return !c.BothWrite() && reader.idiom().tolerant
}

func contended(c Conflict) bool {
	return c.A.idiom().triesBitLock && c.B.holdsOwnWord() || c.B.idiom().triesBitLock && c.A.holdsOwnWord()
}

// holdsOwnWord reports whether the context has a bit lock in the very word that it touches.
func (a Access) holdsOwnWord() bool {
	for _, r := range slices.Backward(a.run.Trace[max(0, a.Seq-maxAway):a.Seq]) {
		isLocking := r.Kind == trace.Lock || r.Kind == trace.Unlock
		if isLocking && r.Addr == a.Addr && r.Context == a.Context && r.Flags.Has(trace.BitLock) {
			return r.Kind == trace.Lock
		}
	}
	return false
}

var statisticName = regexp.MustCompile(`(?:(?:^|[._])stat|stats|statistics)(?:$|[._\[])`)

func (c Conflict) onStatistic() bool { return c.A.run.isStatistic(c.Field().Name) }

func statistic(c Conflict) bool { return c.onStatistic() && !c.twoUpdates() }

// Of two writes, it is the later that must change nothing: both then store one
// value. An update that changes nothing can still undo another's.
func sameValue(c Conflict) bool {
	last, _ := c.roles()
	if c.BothWrite() && c.B.Seq > c.A.Seq {
		last = c.B
	}
	return !last.changes() && (!c.BothWrite() || !c.A.updates() && !c.B.updates())
}

func otherBits(c Conflict) bool {
	writer, reader := c.roles()
	changed, known := writer.changedBits()
	if c.BothWrite() || !known || reader.Size > 8 {
		return false
	}
	if writer.Addr >= reader.Addr {
		changed <<= 8 * (writer.Addr - reader.Addr)
	} else {
		changed >>= 8 * (reader.Addr - writer.Addr)
	}
	return changed&(1<<(8*reader.Size)-1)&c.A.run.Use(reader.Record).Bits == 0
}

func handedOver(c Conflict) bool { return c.Influenced }
