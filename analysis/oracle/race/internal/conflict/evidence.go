package conflict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/internal/fields"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A sign is one kind of evidence. Its function says what was seen, or returns "".
type sign struct {
	kind string
	seen func(Conflict) string
}

var signs = []sign{
	{finding.UseAfterFree, useAfterFree},
	{finding.BrokenAssertion, brokenAssertion},
	{finding.LostUpdate, lostUpdate},
	{finding.BitFieldNeighbours, bitFieldNeighbours},
	{finding.TwoUpdates, twoUpdates},
	{finding.DoubleRead, doubleRead},
	{finding.DecidesStore, decidesStore},
	{finding.UnmarkedRead, unmarkedRead},
	{finding.Pointer, pointer},
	{finding.HalfMarked, halfMarked},
	{finding.Statistic, countsOnly},
	{finding.CopiedOut, onlyCopiedOut},
}

// Evidence returns what a collision itself shows.
func (c Conflict) Evidence() (evidence []*messages.Evidence) {
	for _, sign := range signs {
		if text := sign.seen(c); text != "" {
			evidence = finding.AddEvidence(evidence, sign.kind, text)
		}
	}
	return evidence
}

func (c Conflict) label(a Access) string {
	if a.Seq == c.A.Seq {
		return "A"
	}
	return "B"
}

// say returns a sentence about an access if it is true.
func (c Conflict) say(holds bool, a Access, sentence string) string {
	if !holds {
		return ""
	}
	return c.label(a) + sentence
}

// A stale pointer is as wrong if the memory has been given out again.
func useAfterFree(c Conflict) string {
	run := c.A.run
	for _, a := range []Access{c.A, c.B} {
		if freed := run.Object(a.Seq).Free; freed != fields.None && freed < a.Seq {
			return c.label(a) + " touched the object after it was freed"
		}
	}
	freed := run.Object(c.Hold).Free
	return c.say(freed != fields.None && freed < c.A.Seq, c.A,
		" touched the object after it was freed and allocated again")
}

func (a Access) asserts() bool {
	return slices.ContainsFunc(a.frames(), func(f *messages.Frame) bool {
		return strings.Contains(f.Text, "ASSERT_EXCLUSIVE_")
	})
}

func brokenAssertion(c Conflict) string {
	const sentence = " asserts that nothing races with it here"
	return cmp.Or(c.say(c.A.asserts(), c.A, sentence), c.say(c.B.asserts(), c.B, sentence))
}

func lostUpdate(c Conflict) string {
	return c.say(c.B.changes() && !c.A.Flags.Has(trace.Read) && c.A.updates(), c.A,
		" read the value, B changed it, and A stored what it had made of the old one")
}

func bitFieldNeighbours(c Conflict) string {
	a, b := c.A.field(), c.B.field()
	if !c.BothWrite() || !a.Member.GetBitField() || !b.Member.GetBitField() || a == b {
		return ""
	}
	return fmt.Sprintf("the bit fields %s and %s share a word, and each write stores all of it",
		a.Member.Name, b.Member.Name)
}

func (c Conflict) twoUpdates() bool { return c.A.updates() && c.B.updates() }

func twoUpdates(c Conflict) string {
	return c.say(c.twoUpdates(), c.A, " and B both read, modify and write the word, so either can undo the other")
}

func doubleRead(c Conflict) string {
	writer, reader := c.roles()
	// Which bytes a wide write changed is not known.
	if c.BothWrite() || !writer.changes() || writer.Size > 8 {
		return ""
	}
	direction := cmp.Compare(writer.Seq, reader.Seq)
	for _, other := range reader.Neighbours(direction, 16) {
		switch {
		case !c.IsRacedOn(other):
		case other.Writes():
			return ""
		case cmp.Compare(other.Seq, writer.Seq) == direction && other.PC != reader.PC:
			return fmt.Sprintf("%s also read it at %s, and the value changed between its two reads",
				c.label(reader), other.line())
		}
	}
	return ""
}

func decidesStore(c Conflict) string {
	_, reader := c.roles()
	return c.say(!c.BothWrite() && reader.run.Use(reader.Record).DecidesStore, reader,
		" branches on the value, and that decides a store")
}

func unmarkedRead(c Conflict) string {
	writer, reader := c.roles()
	return c.say(writer.marked() && !reader.Writes() && !reader.asserts(), reader,
		" reads plainly what the writer marks as shared")
}

func pointer(c Conflict) string {
	const kernelHalf = 0xffff800000000000
	writer, _ := c.roles()
	isPointer := func(value *uint64) bool { return value != nil && *value >= kernelHalf && *value < 0xffffffffff000000 }
	holdsPointer := isPointer(writer.Before()) || isPointer(writer.After())
	return c.say(writer.changes() && holdsPointer, writer, " changes a pointer")
}

func halfMarked(c Conflict) string {
	const sentence = " writes plainly what the other side marks as shared"
	return cmp.Or(
		c.say(c.A.Writes() && c.B.marked(), c.A, sentence),
		c.say(c.B.Writes() && c.A.marked(), c.B, sentence))
}

func countsOnly(c Conflict) string {
	if !c.onStatistic() {
		return ""
	}
	return "the field's name says that it is a statistic"
}

// The VFS fills in these two, and copies them to the user as they are.
func onlyCopiedOut(c Conflict) string {
	_, reader := c.roles()
	if use := reader.run.Use(reader.Record); c.BothWrite() || !use.Stored || use.Branches || use.Escapes {
		return ""
	}
	near := reader.Neighbours(+1, 8)
	next := slices.IndexFunc(near, Access.Writes)
	if next < 0 {
		return ""
	}
	reply, _, _ := strings.Cut(near[next].field().Name, ".")
	return c.say(reply == "kstat" || reply == "kstatfs", reader,
		" only copies the value into the struct "+reply+" that goes to the user")
}
