package campaign

import (
	"time"

	"github.com/fsrace/fsrace/actors/ledger"
	"github.com/fsrace/fsrace/actors/scheduler"
	"github.com/fsrace/fsrace/messages"
)

// Status is how a campaign stands.
type Status struct {
	Campaign *messages.Campaign

	// Since this process took the campaign up.
	Elapsed    time.Duration
	Runs       int
	Incomplete int // runs whose trace was truncated or corrupt

	// Of the whole campaign.
	Branches, Aliases, Orders int
	ledger.Counts
	scheduler.Progress

	// At present.
	VMs      int     // this host's and the workers'
	Workers  int     // on the roster, whichever campaigns they lend to
	Pace     float64 // runs a second, over the last ten seconds
	Stored   uint64  // bytes that count against the disk budget
	DiskFull string  // says which disk is, if one is
}

// Paused says why the campaign asks for no runs, or is empty.
func (s Status) Paused() string {
	if s.DiskFull == "" && s.VMs == 0 {
		return "no worker lends it a VM"
	}
	return s.DiskFull
}

// Rate is the mean of runs a second.
func (s Status) Rate() float64 { return float64(s.Runs) / s.Elapsed.Seconds() }

func (s *Status) countRun(outcome messages.Outcome) {
	s.Runs++
	if outcome == messages.Outcome_OUTCOME_TRUNCATED || outcome == messages.Outcome_OUTCOME_CORRUPT {
		s.Incomplete++
	}
}
