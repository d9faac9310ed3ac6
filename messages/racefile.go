package messages

import (
	"bytes"
	"encoding/json"
	"errors"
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
	var text bytes.Buffer
	if err = errors.Join(err, json.Indent(&text, packed, "", " ")); err != nil {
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
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal([]byte(strings.Join(lines, "\n")), f); err != nil {
		return nil, fmt.Errorf("%s is no race file (%w): %s", name, err, advice)
	}
	if f.FsraceRaceFile > raceFileVersion {
		return nil, fmt.Errorf("%s is of version %d, and this fsrace reads up to %d: use a newer one", name, f.FsraceRaceFile, raceFileVersion)
	}
	if f.FsraceRaceFile == 0 || !plainID.MatchString(f.Campaign.GetKernel()) || len(f.Quarry.GetSides()) != 2 ||
		!f.Race.isWhole() || f.Minimised != nil && !f.Minimised.Race.isWhole() {
		return nil, fmt.Errorf("%s is no whole race file: %s", name, advice)
	}
	return f, nil
}

func (r *Race) isWhole() bool {
	return plainID.MatchString(r.GetId()) && r.First.GetContext() != nil && r.Second.GetContext() != nil
}

// Summary says how much timing the minimised program needs.
func (m *Minimised) Summary() string {
	delays := "no delays"
	if m.Race.GetSchedule().GetMeanGap() > 0 {
		delays = "its delays"
	}
	return fmt.Sprintf("collides with %s, and in %d of %d runs with random ones", delays, m.Hits, m.Runs)
}
