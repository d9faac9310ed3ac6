package finding

import (
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

// A Rule is a reason to hide findings.
type Rule struct{ Name, Reason string }

var triageRule = Rule{"triage", "somebody has triaged it as benign"}

// A Sorter holds what a user has said about findings.
type Sorter struct {
	Suppressions []Suppression
	Triages      []*messages.Triage // the oldest first

	index *suppressionIndex // made at the first use
}

// Rules lists the user's own, in the order in which they are tried.
func (s *Sorter) Rules() (rules []Rule) {
	listed := map[string]bool{}
	for _, suppression := range s.Suppressions {
		if !listed[suppression.Name] {
			rules = append(rules, suppression.Rule)
		}
		listed[suppression.Name] = true
	}
	return append(rules, triageRule)
}

// Sort applies the user's suppressions and verdicts to a finding.
func (s *Sorter) Sort(f *messages.Finding, campaign *messages.Campaign) Entry {
	entry := Entry{Finding: f, Campaign: campaign}
	entry.Triage, entry.Reopens = verdictOn(f, s.Triages)
	if rule := s.hider(entry); rule != "" {
		entry.Finding = hidden(f, rule)
	}
	return entry
}

// hider names the user's rule that hides a finding, unless one of fsrace's does already.
// Suppressions are for data races alone, so that no broad pattern can hide a crash.
func (s *Sorter) hider(e Entry) string {
	if e.HiddenBy != "" {
		return ""
	}
	if s.index == nil {
		s.index = indexSuppressions(s.Suppressions)
	}
	if e.Race != nil {
		if rule := s.index.hider(e.Race); rule != "" {
			return rule
		}
	}
	if e.Triage.GetVerdict() == Benign {
		return triageRule.Name
	}
	return ""
}

func hidden(f *messages.Finding, rule string) *messages.Finding {
	f = proto.CloneOf(f)
	f.HiddenBy = rule
	if f.Race != nil {
		f.Race.HiddenBy = rule
	}
	return f
}
