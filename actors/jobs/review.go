package jobs

import (
	"fmt"
	"strings"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/verdict"
)

// A Review is what a check or a nightly job has to say.
type Review struct {
	Findings     []verdict.Blamed
	Notes        []string
	Conclusion   string
	Inconclusive bool // even if nothing fails, that shows too little
}

// Added returns the findings that fail the review.
func (r *Review) Added() (added []finding.Entry) {
	for _, blamed := range r.Findings {
		if blamed.Blame.Fails() {
			added = append(added, blamed.Entry)
		}
	}
	return added
}

// listed names some functions, or as many as fit in a few lines.
func listed(functions []string) string { return fmt.Sprintf("%.300s", strings.Join(functions, ", ")) }
