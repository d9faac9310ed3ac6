package actors

import (
	"sync"
	"time"

	"github.com/fsrace/fsrace/messages"
)

// Status is how a campaign stands.
type Status struct {
	// Since this process took the campaign up.
	Elapsed    time.Duration
	Runs       int
	Incomplete int // runs whose trace was truncated or corrupt

	// Of the whole campaign. The races are those that no rule hides.
	Branches, Aliases    int
	Seeds                int
	Predicted, Confirmed int
	Crashes              int
}

func (s *Status) countRun(outcome messages.Outcome) {
	s.Runs++
	if outcome == messages.Outcome_OUTCOME_TRUNCATED || outcome == messages.Outcome_OUTCOME_CORRUPT {
		s.Incomplete++
	}
}

func (s *Status) countFindings(races []*messages.Race, crashes []*messages.Crash) {
	s.Predicted, s.Confirmed, s.Crashes = 0, 0, len(crashes)
	for _, race := range races {
		if race.Shown() {
			s.Confirmed++
		} else if race.HiddenBy == "" {
			s.Predicted++
		}
	}
}

// A board is where the actors post their figures. It is only for show: no actor reads it.
type board struct {
	mutex   sync.Mutex
	started time.Time
	status  Status
}

func (b *board) update(change func(*Status)) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	change(&b.status)
}

func (b *board) read() (status Status) {
	b.update(func(s *Status) { status = *s })
	status.Elapsed = time.Since(b.started)
	return status
}
