package bench

import (
	"fmt"

	"github.com/fsrace/fsrace/analysis/oracle/race"
)

// A Match is what a campaign made of one of KCSAN's reports. A negative time stands for never.
type Match struct {
	Title     string  `json:"title"`
	Status    string  `json:"status"`
	Predicted float64 `json:"predicted_seconds"`
	Collided  float64 `json:"collided_seconds"`
}

// The statuses of a Match. Only a race that the campaign has can be held against its rules.
const (
	matchShown   = "shown"
	matchHidden  = "hidden"
	matchUnknown = "unknown"
)

func (t timeline) match(title string, reported *race.Reported) Match {
	m := Match{Title: title, Status: matchUnknown, Predicted: -1, Collided: -1}
	note := func(races []timedRace, at *float64) {
		if r, found := firstMatch(races, reported); found {
			*at, m.Status = seconds(r.after), matchShown
			if r.HiddenBy != "" {
				m.Status = matchHidden
			}
		}
	}
	note(t.predictions, &m.Predicted)
	note(t.collisions, &m.Collided)
	return m
}

// inAMinute says how many of the matches of a status had collided by then.
func inAMinute(matches []Match, status string) string {
	had, all := 0, 0
	for _, m := range matches {
		if m.Status != status {
			continue
		}
		if all++; 0 <= m.Collided && m.Collided <= 60 {
			had++
		}
	}
	return fmt.Sprintf("%d of %d", had, all)
}
