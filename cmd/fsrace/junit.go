package main

import (
	"encoding/xml"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/messages"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr,omitempty"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class      string          `xml:"classname,attr"`
	Name       string          `xml:"name,attr"`
	Seconds    float64         `xml:"time,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Failure    *junitFault     `xml:"failure"`
	Error      *junitFault     `xml:"error"`
	Skipped    *junitFault     `xml:"skipped"`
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

// testOf takes the release of the kernel that was tested.
func testOf(f *messages.Finding, c *messages.Campaign, kernel, output string) junitCase {
	test := junitCase{
		Class: c.Fs + "." + f.Kind, Name: f.Id + " " + f.Title, Output: strings.TrimSpace(output + "\n\n" + f.Console),
		Properties: propertiesOf(c, kernel),
	}
	if !f.Harmful() {
		test.Class = strings.TrimSuffix(c.Fs+"."+f.Field, ".")
		test.Name = f.Id + " " + strings.Join(f.Functions, " / ")
	}
	return test
}

func propertiesOf(c *messages.Campaign, kernel string) []junitProperty {
	return []junitProperty{{"kernel", kernel}, {"FSTYP", c.Fs}, {"mkfs", c.Mkfs}, {"MOUNT_OPTIONS", c.MountOptions}}
}

// A junitFile is the name of one, or empty for none.
type junitFile string

func (f *junitFile) addFlag(flags *pflag.FlagSet) {
	flags.StringVar((*string)(f), "junit", "", "also write each finding as a test to this `file`, as JUnit XML")
}

// check fails before the work is done, if its result could not be written.
func (f junitFile) check() error {
	if f == "" {
		return nil
	}
	if err := os.WriteFile(string(f), nil, 0o644); err != nil {
		return jobs.BadInputf("%w: give --junit a file that you can write", err)
	}
	return nil
}

func (f junitFile) write(tests []junitCase) error {
	if f == "" {
		return nil
	}
	suite := junitSuite{Name: "fsrace", Tests: len(tests), Cases: tests}
	for _, test := range tests {
		switch {
		case test.Failure != nil:
			suite.Failures++
		case test.Error != nil:
			suite.Errors++
		case test.Skipped != nil:
			suite.Skipped++
		}
	}
	text, err := xml.MarshalIndent(suite, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(string(f), []byte(xml.Header+string(text)+"\n"), 0o644)
}
