package main

import (
	"encoding/xml"
	"os"
	"strings"
	"time"

	"github.com/fsrace/fsrace/actors"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class      string          `xml:"classname,attr"`
	Name       string          `xml:"name,attr"`
	Seconds    float64         `xml:"time,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Failure    *junitFault     `xml:"failure"`
	Error      *junitFault     `xml:"error"`
	Output     string          `xml:"system-out"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitFault struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
}

// writeJUnit makes an error of a race that was not reached: as a skipped test, it would pass for fixed.
func writeJUnit(name string, rows []replayJSON) error {
	suite := junitSuite{Name: "fsrace", Tests: len(rows)}
	for _, row := range rows {
		race, campaign := row.race.Race, row.race.Campaign
		test := junitCase{
			Class: strings.TrimSuffix(campaign.Fs+"."+race.Field, "."), Name: row.ID + " " + strings.Join(race.Functions, " / "),
			Seconds: row.took.Round(time.Millisecond).Seconds(), Output: row.sentence(),
			Properties: []junitProperty{{"kernel", row.Kernel}, {"FSTYP", campaign.Fs}, {"mkfs", campaign.Mkfs}, {"MOUNT_OPTIONS", campaign.MountOptions}},
		}
		switch fault := (&junitFault{row.Verdict, row.Reason}); actors.Verdict(row.Verdict) {
		case actors.Fixed:
		case actors.StillRaces:
			test.Failure, suite.Failures = fault, suite.Failures+1
		default:
			test.Error, suite.Errors = fault, suite.Errors+1
		}
		suite.Cases = append(suite.Cases, test)
	}
	text, err := xml.MarshalIndent(suite, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(name, []byte(xml.Header+string(text)+"\n"), 0o644)
}
