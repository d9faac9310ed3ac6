package bench

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/fsrace/fsrace/analysis/kcsan"
)

// savedResult is a kcsanResult in a file.
// It holds the reports as they were printed, so a later parser can read them anew.
type savedResult struct {
	Settings string      `json:"settings"`
	Runs     int         `json:"runs"`
	Reports  []savedRace `json:"reports"`
}

type savedRace struct {
	Seconds float64 `json:"seconds"`
	Printed string  `json:"printed"`
}

func (r kcsanResult) save() ([]byte, error) {
	saved := savedResult{Settings: r.settings, Runs: r.runs}
	for _, race := range r.races {
		saved.Reports = append(saved.Reports, savedRace{race.after.Seconds(), race.printed})
	}
	return json.MarshalIndent(saved, "", "\t")
}

func loadKCSANResult(text []byte) (kcsanResult, error) {
	var saved savedResult
	if err := json.Unmarshal(text, &saved); err != nil {
		return kcsanResult{}, err
	}
	r := kcsanResult{settings: saved.Settings, runs: saved.Runs}
	for _, race := range saved.Reports {
		reports := kcsan.Parse(strings.Split(race.Printed, "\n"))
		if len(reports) == 0 {
			return r, errors.New("one of its reports is none of KCSAN's")
		}
		after := time.Duration(race.Seconds * float64(time.Second))
		r.races = append(r.races, kcsanRace{reports[0], after, race.Printed})
	}
	return r, nil
}
