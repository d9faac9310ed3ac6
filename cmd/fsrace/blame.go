package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
)

// A blameReport is what check or a nightly job has to say of each race and crash.
type blameReport struct {
	added           actors.Findings // those that fail
	notes, failures []string
	tests           []junitCase
}

// addRace takes the commit that touched the race's line, if that is known.
func (r *blameReport) addRace(race analysis.Race, blame actors.Blame, commit string) {
	line := fmt.Sprintf("%s: %s, %s / %s", blame, race.Id, race.First.Location(), race.Second.Location())
	if commit != "" {
		line += ", from " + commit
	}
	test := raceTest(race.Race, race.Campaign, race.Campaign.KernelRelease, line)
	if blame == actors.Old {
		r.tests = append(r.tests, test)
		return
	}
	if blame.Fails() {
		r.added.Races = append(r.added.Races, race)
	}
	r.add(test, blame, line)
}

// addCrash names an old one too: unlike an old race, it cuts runs short, and so may hide what is new.
func (r *blameReport) addCrash(crash actors.Crash, blame actors.Blame) {
	if blame.Fails() {
		r.added.Crashes = append(r.added.Crashes, crash)
	}
	kind := strings.TrimSuffix(string(blame), " crash") + " crash"
	r.add(crashTest(crash), blame, fmt.Sprintf("%s: %s, %s", kind, crash.Id, crash.Title))
}

func (r *blameReport) add(test junitCase, blame actors.Blame, line string) {
	line = strings.Map(printable, line)
	if blame.Fails() {
		test.Failure = &junitFault{string(blame), line}
		r.failures = append(r.failures, line)
	} else {
		r.notes = append(r.notes, "note: "+line)
	}
	r.tests = append(r.tests, test)
}

func (r *blameReport) fails() bool { return len(r.failures) > 0 }

// printBlames puts what fails last, where it is seen.
func (a *app) printBlames(r *blameReport, junit string, asJSON bool, conclusion string) error {
	a.progress.clear()
	err := errors.Join(printFindings(os.Stdout, r.added, asJSON), writeJUnit(junit, r.tests))
	a.progress.note(strings.Join(slices.Concat([]string{""}, r.notes, r.failures, []string{conclusion}), "\n"))
	return err
}
