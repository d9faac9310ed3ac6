package messages

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/fsrace/fsrace/messages/textfile"
)

const (
	raceFileVersion = 1
	// Room for the largest image and workload, if neither compresses.
	maxRaceFile = 1 << 30
)

var plainID = regexp.MustCompile(`^[0-9a-f]{12}$`)

// Write writes the file as indented JSON.
func (f *RaceFile) Write(w io.Writer) error {
	f.FsraceRaceFile = raceFileVersion
	packed, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(f)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := json.Indent(&text, packed, "", " "); err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, &text)
	return err
}

// ReadRaceFile is the inverse of Write, and checks all that a replay relies on.
func ReadRaceFile(name string, r io.Reader) (*RaceFile, error) {
	const advice = "give a file that `fsrace export ID` wrote"
	lines, err := textfile.LinesUpTo(name, r, maxRaceFile)
	if err != nil {
		return nil, err
	}
	f := &RaceFile{}
	lenient := protojson.UnmarshalOptions{DiscardUnknown: true}
	if err := lenient.Unmarshal([]byte(strings.Join(lines, "\n")), f); err != nil {
		return nil, fmt.Errorf("%s is no race file (%w): %s", name, err, advice)
	}
	if f.FsraceRaceFile > raceFileVersion {
		return nil, fmt.Errorf("%s is of version %d, and this fsrace reads up to %d: use a newer one",
			name, f.FsraceRaceFile, raceFileVersion)
	}
	if !f.isWhole() {
		return nil, fmt.Errorf("%s is no whole race file: %s", name, advice)
	}
	return f, nil
}

func (f *RaceFile) isWhole() bool {
	if f.FsraceRaceFile == 0 || !plainID.MatchString(f.Campaign.GetKernel()) || f.Quarry == nil {
		return false
	}
	kind := f.Quarry.FindingKind()
	if kind == KindDataRace && len(f.Quarry.Sides) != 2 {
		return false
	}
	return f.Found().isWhole(kind) && (f.Minimised == nil || f.Minimised.Smallest().isWhole(kind))
}

func (f *Finding) isWhole(kind string) bool {
	if !plainID.MatchString(f.GetId()) || f.Kind != kind {
		return false
	}
	if kind != KindDataRace {
		return f.Race == nil
	}
	return f.Race.GetFirst().GetContext() != nil && f.Race.GetSecond().GetContext() != nil
}

// Summary says how much timing the minimised program needs.
func (m *Minimised) Summary() string {
	schedule, verb, delays := m.Smallest().GetSchedule(), "happens", "no delays"
	switch {
	case m.Race != nil:
		verb = "collides"
	case len(schedule.GetHolds()) > 0:
		verb = "has a forced switch, and then happens"
	}
	if schedule.GetMeanGap() > 0 {
		delays = "its delays"
	}
	return fmt.Sprintf("%s with %s, and in %d of %d runs with random ones", verb, delays, m.Hits, m.Runs)
}
