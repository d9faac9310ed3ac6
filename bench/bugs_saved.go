package bench

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
)

// A shelf is a folder of results. Their names say under which terms they were made, so none is taken for another's.
type shelf struct {
	dir    string
	budget string // the terms that a person can read
	terms  string // the others
}

// open makes the folder first, so that hours of results have a place to go.
func (s *shelf) open(dir string, o jobs.Options) error {
	source, err := vmhost.FindSource(o.Kernel.Source)
	if err != nil {
		return err
	}
	k := o.Kernel
	s.dir = cmp.Or(dir, s.dir)
	s.budget = fmt.Sprintf("%s-%dvm-seed%d", o.For, o.VMs, o.Seed)
	s.terms = fmt.Sprintf("%q %q %q %q %t", source.Path, k.CC(), k.Kconfig, k.Instrument, o.Empty)
	if err := os.MkdirAll(s.dir, 0o755); err != nil {
		return jobs.BadInputf("%w: give --keep a folder that you can write to", err)
	}
	return nil
}

func (s *shelf) file(bug Bug, suffix string) string {
	hash := messages.ID(s.terms, bug.FS, bug.Profile, bug.patch.Text)
	return filepath.Join(s.dir, bug.ID+"-"+s.budget+"-"+hash+suffix)
}

const resultSuffix, programsSuffix = ".json", ".programs.gz"

func (s *shelf) save(result BugResult) error {
	text, err := json.MarshalIndent(result, "", "\t")
	if err != nil {
		return err
	}
	return renameio.WriteFile(s.file(result.Bug, resultSuffix), append(text, '\n'), 0o644)
}

// load fills in the sides that have been kept.
func (s *shelf) load(result *BugResult) error {
	name := s.file(result.Bug, resultSuffix)
	text, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var kept BugResult
	if err == nil {
		err = json.Unmarshal(text, &kept)
	}
	if err != nil {
		return jobs.BadInputf("%s is damaged (%w): delete it, and %s runs again", name, err, result.ID)
	}
	result.Ours, result.Theirs, result.Stress = kept.Ours, kept.Theirs, kept.Stress
	return nil
}

// saveFinding writes a race file, since the campaign's work folder is deleted.
func (s *shelf) saveFinding(bug Bug, file *messages.RaceFile) error {
	var text bytes.Buffer
	if err := file.Write(&text); err != nil {
		return err
	}
	return renameio.WriteFile(s.file(bug, "-"+file.Found().Id+"."+jobs.RaceFormat), text.Bytes(), 0o644)
}

// savePrograms takes JSON Lines, each with the text of one run's program under the key "program".
func (s *shelf) savePrograms(bug Bug, rows []byte) error {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(rows)
	if err = errors.Join(err, packer.Close()); err != nil {
		return err
	}
	return renameio.WriteFile(s.file(bug, programsSuffix), packed.Bytes(), 0o644)
}

func (s *shelf) loadPrograms(bug Bug) ([]*messages.Program, error) {
	advice := "run --side fsrace --again --only " + bug.ID
	kept := s.file(bug, programsSuffix)
	return jobs.ReadFile(kept, advice, func(name string, r io.Reader) ([]*messages.Program, error) {
		programs, err := readRuns(r)
		if err != nil {
			return nil, fmt.Errorf("%s is of no use (%w): %s", name, err, advice)
		}
		return programs, nil
	})
}

// readRuns returns one pointer for all the runs of one program.
func readRuns(packed io.Reader) (programs []*messages.Program, err error) {
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	known := map[string][]*messages.Program{}
	for rows := json.NewDecoder(unpacked); ; {
		var row struct{ Program string }
		if err := rows.Decode(&row); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if _, seen := known[row.Program]; !seen && row.Program != "" {
			imported, err := corpus.Import("a program", strings.NewReader(row.Program))
			if err != nil {
				return nil, err
			}
			known[row.Program] = imported.Programs
		}
		programs = append(programs, known[row.Program]...)
	}
	if len(programs) == 0 {
		return nil, errors.New("the campaign ran no program")
	}
	return programs, nil
}
