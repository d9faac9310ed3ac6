package xfstests

import (
	"regexp"
	"strings"
)

// An Outcome is what the harness said of a test.
type Outcome string

// A test is unfinished if the harness gave up, or if the kernel failed before it could say.
const (
	Passed     Outcome = "passed"
	Failed     Outcome = "failed"
	NotRun     Outcome = "not run"
	Unfinished Outcome = "unfinished"
)

var (
	failures = regexp.MustCompile(`(?m)^Failures: `)
	notRun   = regexp.MustCompile(`(?m)^Not run: `)
	passed   = regexp.MustCompile(`(?m)^Passed all 1 tests$`)
	excuse   = regexp.MustCompile(`\[not run\] *(.*)`)
	fault    = regexp.MustCompile(`\[failed, exit status \d+\]|output mismatch|\[dumped core\]|_check_\w+: .*`)
)

// Judge reads what the workload from Check printed. The reason is empty for a test that passed.
func Judge(output string) (_ Outcome, reason string) {
	switch {
	case failures.MatchString(output):
		return Failed, strings.Trim(fault.FindString(output), "[]")
	case notRun.MatchString(output) && excuse.MatchString(output):
		return NotRun, excuse.FindStringSubmatch(output)[1]
	case passed.MatchString(output):
		return Passed, ""
	default:
		return Unfinished, ""
	}
}
