package query

import "github.com/fsrace/fsrace/analysis/finding"

// A Tally counts data races.
type Tally struct {
	Shown, Groups int // the groups are those of the shown ones
	Predicted     int // and hidden by no rule
	Hidden        int
}

// TallyOf passes over other kinds.
func TallyOf(entries []finding.Entry) (t Tally) {
	groups := map[string]bool{}
	for _, entry := range entries {
		switch {
		case entry.Harmful():
		case entry.Shown():
			t.Shown++
			groups[entry.Group] = true
		case entry.HiddenBy == "":
			t.Predicted++
		default:
			t.Hidden++
		}
	}
	t.Groups = len(groups)
	return t
}

// A RuleCount says how many findings a rule hides. Its JSON keys are a contract.
type RuleCount struct {
	Rule      string `json:"rule"`
	Confirmed int    `json:"confirmed"`
	Predicted int    `json:"predicted"`
	Reason    string `json:"reason"`
}

// RuleCounts has one for each of the Rules.
func (f *Findings) RuleCounts() (counts []RuleCount) {
	confirmed, predicted := map[string]int{}, map[string]int{} // by rule
	for _, entry := range f.Entries {
		if entry.Confirmed {
			confirmed[entry.HiddenBy]++
		} else {
			predicted[entry.HiddenBy]++
		}
	}
	for _, rule := range f.Rules {
		counts = append(counts, RuleCount{rule.Name, confirmed[rule.Name], predicted[rule.Name], rule.Reason})
	}
	return counts
}
