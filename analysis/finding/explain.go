package finding

import (
	"cmp"
	"slices"
)

// EvidenceKinds are all the kinds of evidence, the most telling first.
func EvidenceKinds() []string {
	return slices.DeleteFunc(slices.Clone(byWeight), func(kind string) bool { return kind == noEvidence })
}

var meanings = map[string]string{
	KernelFailure:      "The kernel failed with one order of the two accesses forced, and not with the other.",
	DamagedImage:       "fsck found damage with one order of the two accesses forced, and none with the other.",
	UseAfterFree:       "One side touched the object after it was freed.",
	BrokenAssertion:    "One side asserts that nobody else has the word.",
	LostUpdate:         "One side stored what it had made of a value that the other had changed meanwhile.",
	DoubleRead:         "One function read the same bytes twice, and the write changed them in between.",
	OrderMatters:       "A system call returned something else with the other order forced.",
	BitFieldNeighbours: "Two writes go to different bit fields of one word, so one could undo the other.",
	TwoUpdates:         "Both sides read, change and write the word, so one could undo the other.",
	DecidesStore:       "The reader branches on the value, and only one way starts with a store.",
	UnmarkedRead:       "The writer marks its access, and the reader does not.",
	Pointer:            "The write changes a pointer.",
	HalfMarked:         "A plain write meets a marked access.",
	NeedsMarking:       "The writer holds a lock, and the reader looks without it.",
	Statistic:          "The field is named as a statistic.",
	CopiedOut:          "The value only goes out to the user, in a stat or a statfs.",
}

// Meaning says in a sentence what a kind of evidence stands for.
func Meaning(kind string) string { return meanings[kind] }

// SuggestsHarm reports whether a kind of evidence speaks of more than a missing mark, seen or not.
func SuggestsHarm(kind string) bool { return place(kind) <= place(DecidesStore) || kind == Pointer }

var consequences = map[gravity]string{
	useAfterFree: "The kernel used memory that it had freed, which can corrupt whatever is put there next.",
	badMemory:    "The kernel followed a bad pointer, or found a list or a reference count corrupt.",
	lostData:     "The disk did not keep what the file system had promised.",
	deadlock:     "Tasks waited for each other, or for a wake-up that could not come.",
	hang:         "The kernel stopped making progress.",
	wrongResult:  "A call returned what no order of the calls allows.",
	otherFailure: "One of the kernel's own checks failed.",
	warning:      "The kernel warned of a state that its authors hold to be impossible.",
}

// Why says in a sentence what gives an entry its rank.
func (e Entry) Why() string {
	telling := Telling(e.Evidence)
	switch {
	case e.IsCandidate():
		return "It is only predicted, and may be impossible."
	case e.Harmful():
		return cmp.Or(e.Smallest().Breach.GetText(), consequences[gravityOf(e.Finding)])
	case IsEffect(telling):
		return Meaning(telling)
	case e.Reopens != nil:
		return "A new writer has come since its field was judged."
	case e.Triage != nil:
		return "Its verdict is " + e.Triage.Verdict + "."
	default:
		return cmp.Or(Meaning(telling), "Nothing was seen but that the two accesses can be concurrent.")
	}
}
