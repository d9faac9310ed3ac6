package finding

import (
	"cmp"
	"slices"

	"github.com/fsrace/fsrace/messages"
)

// The kinds of evidence. docs/reference/evidence.md says what each means.
const (
	KernelFailure      = "kernel-failure"
	DamagedImage       = "damaged-image"
	UseAfterFree       = "use-after-free"
	BrokenAssertion    = "broken-assertion"
	LostUpdate         = "lost-update"
	BitFieldNeighbours = "bit-field-neighbours"
	TwoUpdates         = "two-updates"
	DoubleRead         = "double-read"
	DecidesStore       = "decides-store"
	UnmarkedRead       = "unmarked-read"
	OrderMatters       = "order-matters"
	Pointer            = "pointer"
	HalfMarked         = "half-marked"
	NeedsMarking       = "needs-marking"
	Statistic          = "statistic"
	CopiedOut          = "copied-out"

	noEvidence = ""
)

// effects say that a race was seen to change what happened. The other kinds say only that it could.
var effects = []string{KernelFailure, DamagedImage, UseAfterFree, BrokenAssertion, LostUpdate, DoubleRead, OrderMatters}

// byWeight has the most telling first. The last two speak for a race's being harmless.
var byWeight = slices.Concat(effects, []string{
	BitFieldNeighbours, TwoUpdates, DecidesStore, UnmarkedRead, Pointer, HalfMarked, NeedsMarking,
	noEvidence, Statistic, CopiedOut,
})

// IsEffect reports whether a kind of evidence is something that was seen to happen.
func IsEffect(kind string) bool { return slices.Contains(effects, kind) }

func place(kind string) int { return slices.Index(byWeight, kind) }

// AddEvidence keeps the most telling first.
func AddEvidence(evidence []*messages.Evidence, kind, text string) []*messages.Evidence {
	evidence = append(evidence, &messages.Evidence{Kind: kind, Text: text})
	slices.SortStableFunc(evidence, compareEvidence)
	return evidence
}

func compareEvidence(a, b *messages.Evidence) int { return cmp.Compare(place(a.Kind), place(b.Kind)) }

// Telling returns the kind of evidence that a finding is ranked by, or "". The form of a race says
// little if its value only goes out to the user, and a lost update little if it is lost from a statistic.
func Telling(evidence []*messages.Evidence) string {
	if len(evidence) == 0 {
		return noEvidence
	}
	// An earlier release may have stored it in another order.
	first, last := slices.MinFunc(evidence, compareEvidence).Kind, evidence[len(evidence)-1].Kind
	if last == CopiedOut && place(first) >= place(DoubleRead) ||
		last == Statistic && place(first) >= place(LostUpdate) {
		return last
	}
	return first
}

// Rank is lower the more the evidence says.
func Rank(evidence []*messages.Evidence) int { return place(Telling(evidence)) }

// Compare puts first the finding that says more: harm that is shown, and then as CompareAlike.
func Compare(a, b *messages.Finding) int {
	return cmp.Or(Prefer(a.Shown() && a.Harmful(), b.Shown() && b.Harmful()), CompareAlike(a, b))
}

// Ranked is a Finding or a Race.
type Ranked interface {
	GetConfirmed() bool
	GetHiddenBy() string
	GetEvidence() []*messages.Evidence
}

// CompareAlike is for two of one kind: confirmed before predicted, then shown before hidden, then by their evidence.
func CompareAlike[F Ranked](a, b F) int {
	return cmp.Or(
		Prefer(a.GetConfirmed(), b.GetConfirmed()),
		Prefer(a.GetHiddenBy() == "", b.GetHiddenBy() == ""),
		cmp.Compare(Rank(a.GetEvidence()), Rank(b.GetEvidence())))
}

// Prefer puts true before false.
func Prefer(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
