package analysis

import "github.com/fsrace/fsrace/messages/trace"

// hidingRule names the rule that hides a race, or returns "". A rule hides
// without deleting, and applies after a collision too.
func hidingRule(a, b trace.Record, validated bool) string {
	switch {
	case (a.Flags | b.Flags).Has(trace.InDataRace):
		// The kernel says that it knows of the race and tolerates it.
		return "data_race"
	case validated, (a.Flags & b.Flags).Has(trace.InSequence) && a.Writes() != b.Writes():
		// The reader collides by design, and then discards what it read.
		return "sequence-count"
	default:
		return ""
	}
}
