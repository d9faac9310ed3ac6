package actors

import (
	"sync"
	"time"

	"github.com/fsrace/fsrace/analysis"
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
	SetAside             int            // messages that always failed
	Found                *analysis.Race // the collision that the focus was to find, if it is a report's

	// At present.
	VMs     int     // this host's and the workers'
	Workers int     // on the roster, whichever campaigns they lend to
	Pace    float64 // runs a second, over the last ten seconds
	Stored  uint64  // bytes that count against the disk budget

	diskFull string
	ending   bool
}

// Paused says why the campaign asks for no runs, or is empty.
func (s Status) Paused() string {
	if s.diskFull == "" && s.VMs == 0 {
		return "no worker lends it a VM"
	}
	return s.diskFull
}

// window keeps two runs queued for each VM, beside the one that it is on.
func (s Status) window() int {
	if s.ending || s.diskFull != "" {
		return 0
	}
	return 3 * s.VMs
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

// A board is where the actors post their figures. All of it can be worked out
// again, and it steers nothing but how many runs are in flight.
type board struct {
	mutex   sync.Mutex
	started time.Time
	status  Status
	samples []Status
}

func (b *board) update(change func(*Status)) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	change(&b.status)
}

func (b *board) start() { b.update(func(*Status) { b.started = time.Now() }) }

func (b *board) read() (status Status) {
	b.update(func(s *Status) {
		status = *s
		status.Elapsed = time.Since(b.started)
	})
	return status
}

// sample is called once a second.
func (b *board) sample() {
	now := b.read()
	b.update(func(s *Status) {
		b.samples = append(b.samples[max(0, len(b.samples)-10):], now)
		if then := b.samples[0]; now.Elapsed > then.Elapsed {
			s.Pace = float64(now.Runs-then.Runs) / (now.Elapsed - then.Elapsed).Seconds()
		}
	})
}
