package analysis

import (
	"testing"

	"github.com/fsrace/fsrace/analysis/oracle"
)

// Register adds an oracle for the length of a test, as a line in the list would for good.
func Register(t *testing.T, o oracle.Oracle) {
	before := oracles
	oracles = append(oracles, o)
	t.Cleanup(func() { oracles = before })
}
