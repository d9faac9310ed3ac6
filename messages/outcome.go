package messages

import "strings"

// Word returns the outcome as SQL and reports spell it: complete, crashed…
func (o Outcome) Word() string {
	return strings.ToLower(strings.TrimPrefix(o.String(), "OUTCOME_"))
}

// IsKernelFailure reports whether the kernel crashed or hung.
func (o Outcome) IsKernelFailure() bool {
	return o == Outcome_OUTCOME_CRASHED || o == Outcome_OUTCOME_HUNG
}
