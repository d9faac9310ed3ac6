package index

import (
	"slices"

	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages/trace"
)

var instrumented = PerKernel(func(k *Kernel) map[string]bool {
	functions := map[string]bool{}
	for _, tally := range new(coverage.Set).Blocks(k.Sites) {
		functions[tally.Function] = true
	}
	return functions
})

// InScope reports whether a site is in a function whose accesses are recorded.
func (k *Kernel) InScope(pc trace.PC) bool { return instrumented(k)[k.Site(pc).Function] }

// Entered reports whether the run came to the first of a stack's functions that is in the scope, or there is none.
func (r *Run) Entered(functions []string) bool {
	innermost := slices.IndexFunc(functions, func(function string) bool { return instrumented(r.Kernel)[function] })
	return innermost < 0 || slices.ContainsFunc(r.Trace, func(record trace.Record) bool {
		return record.Kind == trace.Edge && r.Site(record.PC).Function == functions[innermost]
	})
}
