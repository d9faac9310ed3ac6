package scene

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/internal/fields"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// The kinds of evidence that come from outside a scene.
const (
	KernelFailure = "kernel-failure"
	DamagedImage  = "damaged-image"
	OrderMatters  = "order-matters"
	NeedsMarking  = "needs-marking"
)

// A sign is one kind of evidence. Its function says what was seen, or returns "".
type sign struct {
	kind string
	seen func(Scene) string
}

// signs has the most telling first.
var signs = []sign{
	{KernelFailure, nil},
	{DamagedImage, nil},
	{"use-after-free", useAfterFree},
	{"broken-assertion", brokenAssertion},
	{"lost-update", lostUpdate},
	{"bit-field-neighbours", bitFieldNeighbours},
	{"two-updates", twoUpdates},
	{"double-read", doubleRead},
	{"decides-store", decidesStore},
	{"unmarked-read", unmarkedRead},
	{OrderMatters, nil},
	{"pointer", pointer},
	{"half-marked", halfMarked},
	{NeedsMarking, nil},
	{"", nil}, // no evidence at all
	{onlyCounts, countsOnly},
	{copiedOut, onlyCopiedOut},
}

const (
	onlyCounts = "statistic"
	copiedOut  = "copied-out"
)

func place(kind string) int {
	return slices.IndexFunc(signs, func(s sign) bool { return s.kind == kind })
}

// Sort puts the most telling evidence first.
func Sort(evidence []*messages.Evidence) []*messages.Evidence {
	slices.SortStableFunc(evidence, func(a, b *messages.Evidence) int { return cmp.Compare(place(a.Kind), place(b.Kind)) })
	return evidence
}

// Telling returns the kind of evidence that a race is ranked by, or "". The form
// of a race says little if its value only goes out to the user, and a lost update
// little if it is lost from a statistic.
func Telling(sorted []*messages.Evidence) string {
	if len(sorted) == 0 {
		return ""
	}
	first, last := sorted[0].Kind, sorted[len(sorted)-1].Kind
	if last == copiedOut && place(first) >= place("double-read") || last == onlyCounts && place(first) >= place("lost-update") {
		return last
	}
	return first
}

// Rank is lower the more the evidence says.
func Rank(sorted []*messages.Evidence) int { return place(Telling(sorted)) }

// Evidence returns what a collision itself shows.
func (s Scene) Evidence() (evidence []*messages.Evidence) {
	for _, sign := range signs {
		if sign.seen == nil {
			continue
		}
		if text := sign.seen(s); text != "" {
			evidence = append(evidence, &messages.Evidence{Kind: sign.kind, Text: text})
		}
	}
	return evidence
}

func (s Scene) label(a Access) string {
	if a.Seq == s.A.Seq {
		return "A"
	}
	return "B"
}

// say returns a sentence about an access if it is true.
func (s Scene) say(holds bool, a Access, sentence string) string {
	if !holds {
		return ""
	}
	return s.label(a) + sentence
}

// A stale pointer is as wrong if the memory has been given out again.
func useAfterFree(s Scene) string {
	run := s.A.run
	for _, a := range []Access{s.A, s.B} {
		if freed := run.Object(a.Seq).Free; freed != fields.None && freed < a.Seq {
			return s.label(a) + " touched the object after it was freed"
		}
	}
	freed := run.Object(s.Hold).Free
	return s.say(freed != fields.None && freed < s.A.Seq, s.A, " touched the object after it was freed and allocated again")
}

func (a Access) asserts() bool {
	return slices.ContainsFunc(a.frames(), func(f *messages.Frame) bool { return strings.Contains(f.Text, "ASSERT_EXCLUSIVE_") })
}

func brokenAssertion(s Scene) string {
	const sentence = " asserts that nothing races with it here"
	return cmp.Or(s.say(s.A.asserts(), s.A, sentence), s.say(s.B.asserts(), s.B, sentence))
}

func lostUpdate(s Scene) string {
	return s.say(s.B.changes() && !s.A.Flags.Has(trace.Read) && s.A.updates(), s.A,
		" read the value, B changed it, and A stored what it had made of the old one")
}

func bitFieldNeighbours(s Scene) string {
	a, b := s.A.field(), s.B.field()
	if !s.BothWrite() || !a.Member.GetBitField() || !b.Member.GetBitField() || a == b {
		return ""
	}
	return fmt.Sprintf("the bit fields %s and %s share a word, and each write stores all of it", a.Member.Name, b.Member.Name)
}

func (s Scene) twoUpdates() bool { return s.A.updates() && s.B.updates() }

func twoUpdates(s Scene) string {
	return s.say(s.twoUpdates(), s.A, " and B both read, modify and write the word, so either can undo the other")
}

func doubleRead(s Scene) string {
	writer, reader := s.roles()
	// Which bytes a wide write changed is not known.
	if s.BothWrite() || !writer.changes() || writer.Size > 8 {
		return ""
	}
	direction := cmp.Compare(writer.Seq, reader.Seq)
	for _, other := range reader.Neighbours(direction, 16) {
		switch {
		case !s.IsRacedOn(other):
		case other.Writes():
			return ""
		case cmp.Compare(other.Seq, writer.Seq) == direction && other.PC != reader.PC:
			return fmt.Sprintf("%s also read it at %s, and the value changed between its two reads", s.label(reader), other.line())
		}
	}
	return ""
}

func decidesStore(s Scene) string {
	_, reader := s.roles()
	return s.say(!s.BothWrite() && reader.run.use(reader.Record).DecidesStore, reader, " branches on the value, and that decides a store")
}

func unmarkedRead(s Scene) string {
	writer, reader := s.roles()
	return s.say(writer.marked() && !reader.Writes() && !reader.asserts(), reader, " reads plainly what the writer marks as shared")
}

func pointer(s Scene) string {
	const kernelHalf = 0xffff800000000000
	writer, _ := s.roles()
	isPointer := func(value *uint64) bool { return value != nil && *value >= kernelHalf && *value < 0xffffffffff000000 }
	return s.say(writer.changes() && (isPointer(writer.Before()) || isPointer(writer.After())), writer, " changes a pointer")
}

func halfMarked(s Scene) string {
	const sentence = " writes plainly what the other side marks as shared"
	return cmp.Or(s.say(s.A.Writes() && s.B.marked(), s.A, sentence), s.say(s.B.Writes() && s.A.marked(), s.B, sentence))
}

func countsOnly(s Scene) string {
	if !s.onStatistic() {
		return ""
	}
	return "the field's name says that it is a statistic"
}

// The VFS fills in these two, and copies them to the user as they are.
func onlyCopiedOut(s Scene) string {
	_, reader := s.roles()
	if use := reader.run.use(reader.Record); s.BothWrite() || !use.Stored || use.Branches || use.Escapes {
		return ""
	}
	near := reader.Neighbours(+1, 8)
	next := slices.IndexFunc(near, Access.Writes)
	if next < 0 {
		return ""
	}
	reply, _, _ := strings.Cut(near[next].field().Name, ".")
	return s.say(reply == "kstat" || reply == "kstatfs", reader, " only copies the value into the struct "+reply+" that goes to the user")
}
