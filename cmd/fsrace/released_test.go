package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/shlex"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/fsrace/fsrace/analysis/baseline"
	"github.com/fsrace/fsrace/vmhost"
)

// A release is a folder of testdata/released, which the script record there has filled.
type release struct {
	*testing.T
	stored, dir, cache string
}

// corrected has the start of each line in which a release was wrong.
var corrected = []string{
	"ed002e5cd790\t9aea5b5c3f50\tplanted\t", // the view of races had run 3, and the report run 7
	"fb46c3c59b42\t5a9f887f08e2\ttmpfs\t",   // the view had another pair of lines than the listing
}

func TestWhatReleasesStored(t *testing.T) {
	folders, _ := filepath.Glob("testdata/released/[0-9]*")
	if len(folders) == 0 {
		t.Fatal("no release is recorded")
	}
	for _, folder := range folders {
		for name, test := range map[string]func(release){
			"the work folder says what it said": release.testWorkFolder,
			"the programs come back unchanged":  release.testPrograms,
			"the baseline comes back unchanged": release.testBaseline,
			"the race files replay":             release.testRaceFiles,
		} {
			t.Run(filepath.Base(folder)+"/"+name, func(t *testing.T) {
				r := release{T: t, dir: t.TempDir()}
				r.stored, _ = filepath.Abs(folder)
				r.cache = cacheWithOnlyTheEngine(t)
				test(r)
			})
		}
	}
}

func cacheWithOnlyTheEngine(t *testing.T) string {
	full, _ := vmhost.DefaultCache()
	engines, _ := filepath.Glob(filepath.Join(full, "clickhouse*"))
	empty := t.TempDir()
	for _, engine := range engines {
		if err := os.Symlink(engine, filepath.Join(empty, filepath.Base(engine))); err != nil {
			t.Fatal(err)
		}
	}
	return empty
}

func (r release) command(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.Context(), name, args...)
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), "TZ=UTC", "FSRACE_CACHE="+r.cache)
	return cmd
}

func (r release) run(status int, name string, args ...string) string {
	r.Helper()
	var stderr bytes.Buffer
	cmd := r.command(name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != status {
		r.Fatalf("%s %q: %v\n%s%s", name, args, err, out, &stderr)
	}
	return string(out)
}

func (r release) read(name string) []byte {
	text, err := os.ReadFile(filepath.Join(r.stored, name))
	if err != nil {
		r.Fatal(err)
	}
	return text
}

func (r release) said() []txtar.File {
	unpacked, err := gzip.NewReader(bytes.NewReader(r.read("said.txtar.gz")))
	if err != nil {
		r.Fatal(err)
	}
	text, err := io.ReadAll(unpacked)
	if err != nil {
		r.Fatal(err)
	}
	return txtar.Parse(text).Files
}

func (r release) testWorkFolder() {
	r.run(0, "tar", "--no-same-owner", "-xf", filepath.Join(r.stored, "work.tar.xz"))
	r.run(0, "fsrace", "races")
	// This keeps the servers up between the commands.
	follower := r.command("fsrace", "events", "--follow")
	if err := follower.Start(); err != nil {
		r.Fatal(err)
	}
	defer func() { _, _ = follower.Process.Signal(os.Interrupt), follower.Wait() }()

	for _, then := range r.said() {
		args, _ := shlex.Split(then.Name)
		if then.Name == "races" {
			args = append(args, "--confirmed") // without which those with no seen effect are only counted
		}
		now := r.run(0, "fsrace", args...)
		// A listing or a report may say more than it did. Views, events and programs are as they were.
		mayGrow := args[0] == "races" || args[0] == "show"
		if !mayGrow && strings.Count(now, "\n") != bytes.Count(then.Data, []byte("\n")) {
			r.Errorf("%s has another number of lines:\n%.2000s", then.Name, now)
		}
		for _, line := range lostLines(string(then.Data), now) {
			if !slices.ContainsFunc(corrected, func(start string) bool { return strings.HasPrefix(line, start) }) {
				r.Errorf("%s no longer says: %.500s", then.Name, line)
			}
		}
	}
}

// lostLines returns the lines that are not there any more. One in JSON may have gained keys.
func lostLines(then, now string) (lost []string) {
	lines := slices.Collect(strings.Lines(now))
	for old := range strings.Lines(then) {
		at := slices.Index(lines, old)
		if at < 0 {
			at = slices.IndexFunc(lines, func(line string) bool { return hasKeysOf(old, line) })
		}
		if at < 0 {
			lost = append(lost, old)
		} else {
			lines = slices.Delete(lines, at, at+1)
		}
	}
	return lost
}

func hasKeysOf(old, line string) bool {
	var then, now map[string]any
	if json.Unmarshal([]byte(old), &then) != nil || json.Unmarshal([]byte(line), &now) != nil {
		return false
	}
	for key, value := range then {
		if !reflect.DeepEqual(now[key], value) {
			return false
		}
	}
	return true
}

func (r release) testPrograms() {
	r.run(0, "fsrace", "import", filepath.Join(r.stored, "seeds.prog"))
	for _, line := range lostLines(string(r.read("seeds.prog")), r.run(0, "fsrace", "export")) {
		r.Errorf("lost: %s", line)
	}
}

func (r release) testBaseline() {
	var known baseline.Baseline
	var now strings.Builder
	if err := known.Read("baseline", bytes.NewReader(r.read("baseline"))); err != nil {
		r.Fatal(err)
	}
	if err := known.Write(&now); err != nil {
		r.Fatal(err)
	}
	for _, line := range lostLines(string(r.read("baseline")), now.String()) {
		r.Errorf("lost: %s", line)
	}
}

func (r release) testRaceFiles() {
	r.cache, _ = vmhost.DefaultCache() // these need a kernel, though not the one that found them
	files, _ := filepath.Glob(filepath.Join(r.stored, "races", "*"))
	said := r.run(exitFound, "fsrace", "replay", "--times", "2", filepath.Join(r.stored, "races"))
	if len(files) == 0 || strings.Count(said, "still races, with a collision in 2 of 2 runs") != len(files) {
		r.Errorf("of %d files: %s", len(files), said)
	}
}
