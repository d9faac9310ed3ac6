package actors

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/fsrace/fsrace/analysis"
)

// savedResult is a RivalResult in a file. It holds the reports as they were printed, so a later parser can read them anew.
type savedResult struct {
	Settings string      `json:"settings"`
	Runs     int         `json:"runs"`
	Reports  []savedRace `json:"reports"`
}

type savedRace struct {
	Seconds float64 `json:"seconds"`
	Printed string  `json:"printed"`
}

// Save returns the text that LoadRivalResult reads.
func (r RivalResult) Save() ([]byte, error) {
	saved := savedResult{Settings: r.Settings, Runs: r.Runs}
	for _, race := range r.Races {
		saved.Reports = append(saved.Reports, savedRace{race.After.Seconds(), race.Printed})
	}
	return json.MarshalIndent(saved, "", "\t")
}

// LoadRivalResult is the inverse of Save.
func LoadRivalResult(text []byte) (RivalResult, error) {
	var saved savedResult
	if err := json.Unmarshal(text, &saved); err != nil {
		return RivalResult{}, err
	}
	r := RivalResult{Settings: saved.Settings, Runs: saved.Runs}
	for _, race := range saved.Reports {
		reports := analysis.ParseKCSAN(race.Printed)
		if len(reports) == 0 {
			return r, errors.New("one of its reports is none of KCSAN's")
		}
		r.Races = append(r.Races, RivalRace{reports[0], time.Duration(race.Seconds * float64(time.Second)), race.Printed})
	}
	return r, nil
}
