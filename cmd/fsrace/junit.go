package main

import (
	"encoding/xml"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/messages"
)

const junitUsage = "also write each race and crash as a test to this `file`, as JUnit XML"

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

func raceTest(race *messages.Race, campaign *messages.Campaign, kernel, output string) junitCase {
	return junitCase{
		Class:  strings.TrimSuffix(campaign.Fs+"."+race.Field, "."),
		Name:   race.Id + " " + strings.Join(race.Functions, " / "),
		Output: output, Properties: junitProperties(campaign, kernel),
	}
}

func crashTest(crash actors.Crash) junitCase {
	return junitCase{
		Class: crash.Campaign.Fs + ".crash", Name: crash.Id + " " + crash.Title,
		Output: crash.Console, Properties: junitProperties(crash.Campaign, crash.Campaign.KernelRelease),
	}
}

func junitProperties(c *messages.Campaign, kernel string) []junitProperty {
	return []junitProperty{{"kernel", kernel}, {"FSTYP", c.Fs}, {"mkfs", c.Mkfs}, {"MOUNT_OPTIONS", c.MountOptions}}
}

// junit makes an error of a race that was not reached: as a skipped test, it would pass for fixed.
func (r replayJSON) junit() junitCase {
	test := raceTest(r.race.Race, r.race.Campaign, r.Kernel, r.sentence())
	test.Seconds = r.took.Round(time.Millisecond).Seconds()
	switch fault := (&junitFault{r.Verdict, r.Reason}); actors.Verdict(r.Verdict) {
	case actors.Fixed:
	case actors.StillRaces:
		test.Failure = fault
	default:
		test.Error = fault
	}
	return test
}

// checkJUnit fails before the work is done, if its result could not be written. No name is no file.
func checkJUnit(name string) error {
	if name == "" {
		return nil
	}
	if err := os.WriteFile(name, nil, 0o644); err != nil {
		return badInput{fmt.Errorf("%w: give --junit a file that you can write", err)}
	}
	return nil
}

func writeJUnit(name string, tests []junitCase) error {
	if name == "" {
		return nil
	}
	suite := junitSuite{Name: "fsrace", Tests: len(tests), Cases: tests}
	for _, test := range tests {
		if test.Failure != nil {
			suite.Failures++
		} else if test.Error != nil {
			suite.Errors++
		}
	}
	text, err := xml.MarshalIndent(suite, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(name, []byte(xml.Header+string(text)+"\n"), 0o644)
}
