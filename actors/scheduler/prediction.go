package scheduler

import (
	"time"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages"
)

// The ledger hears of a run at about the time that we do. Waiting this
// long before another try saves it if the last one succeeded.
const coolDown = 300 * time.Millisecond

// A prediction is a candidate, as one run predicted it.
type prediction struct {
	*messages.Finding
	earlier   int // predictions of the same variant
	closeness int // to the campaign's focus

	planned   int // how many tries its oracle has for it; 0 until that is asked
	tries     int
	inFlight  bool
	lastTried time.Time
	carried   int // by how many exploring runs, as a standing hold
	cost      int // as last worked out
}

// A predictionKey tells the predictions of one variant apart.
type predictionKey struct {
	finding.Variant
	run uint64
}

func keyOf(f *messages.Finding) predictionKey { return predictionKey{finding.VariantOf(f), f.RunId} }

func keyNamed(name *messages.Prediction) predictionKey {
	variant := finding.Variant{ID: name.Race, HiddenBy: name.HiddenBy, BothWrite: name.BothWrite, Lines: name.Lines}
	return predictionKey{variant, name.RunId}
}

// name is how the journal names it.
func (k predictionKey) name() *messages.Prediction {
	return &messages.Prediction{Race: k.ID, HiddenBy: k.HiddenBy, BothWrite: k.BothWrite, Lines: k.Lines, RunId: k.run}
}

func (p *prediction) isReady(now time.Time) bool {
	return !p.inFlight && now.Sub(p.lastTried) >= coolDown
}

func (p *prediction) isSpent() bool {
	if p.planned == 0 {
		p.planned = len(analysis.Plan(p.Finding))
	}
	return p.tries >= p.planned
}

// goesWith reports whether one run can make the first try at both.
func (p *prediction) goesWith(other *prediction) bool {
	return p.tries == 0 && other.tries == 0 && p.RunId == other.RunId && p.Kind == other.Kind
}
