// Package messages is the vocabulary that all parts of fsrace share: the
// protobuf events, the subjects that they travel on, and the site table.
// Package trace, below it, has the records of a trace.
package messages

import "strings"

// A Topic is the last part of a subject. The campaign comes before it.
type Topic string

// The topics of a run, each named for the message that it carries.
const (
	Requested Topic = "run.requested"
	Finished  Topic = "run.finished"
	Analysed  Topic = "run.analysed"
	Judged    Topic = "run.judged"
)

// Rechecked carries a RunAnalysed for a stored trace, with only the races that are new. It is for the ledger alone.
const Rechecked Topic = "run.rechecked"

// Failed carries the SetAside of an executor or a checker to the coordinator, which journals it.
const Failed Topic = "run.failed"

// The journals, each named for its one writer. They carry Events.
const (
	SchedulerJournal Topic = "journal.scheduler"
	MergerJournal    Topic = "journal.merger"
	LedgerJournal    Topic = "journal.ledger"
)

// AsideJournal holds the messages that always failed. Any of a coordinator's actors may append to it.
const AsideJournal Topic = "journal.aside"

// MinimiserJournal holds minimised findings. The scheduler and `fsrace export` both append to it.
const MinimiserJournal Topic = "journal.minimiser"

// MachineJournal says which parts on the bus make up the campaign's machine.
const MachineJournal Topic = "journal.machine"

// TriageJournal holds people's verdicts. They outlast a kernel, so it is in the
// campaign EveryCampaign.
const TriageJournal Topic = "journal.triage"

// LibraryJournal holds the seeds that people imported. It too is in EveryCampaign.
const LibraryJournal Topic = "journal.library"

// LossJournal says which damage a person has accepted. It too is in EveryCampaign.
const LossJournal Topic = "journal.loss"

// EveryCampaign stands in the subject of what all campaigns share.
const EveryCampaign = "all"

// Wildcards, for consumers.
const (
	AnyRun      Topic = "run.*"
	AnyJournal  Topic = "journal.*"
	AnyTrace    Topic = "trace.*"
	AnyCampaign       = "*"
)

// In returns the NATS subject of the topic in a campaign.
func (t Topic) In(campaign string) string {
	return "fsrace." + campaign + "." + string(t)
}

// SplitSubject is the inverse of In.
func SplitSubject(subject string) (campaign string, topic Topic) {
	campaign, rest, _ := strings.Cut(strings.TrimPrefix(subject, "fsrace."), ".")
	return campaign, Topic(rest)
}
