package xfstests

import (
	_ "embed"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/fsrace/fsrace/vmhost/internal/workload"
)

var (
	//go:embed check.sh
	checkScript string
	//go:embed stress.sh
	stressScript string
)

// The scripts have it too.
const inGuest = "/xfstests"

// Sources and objects, which no test opens.
var buildInput = regexp.MustCompile(`\.(c|h|o|lo|la|a|d)$|(^|/)(Makefile|\.[^/]*)$`)

// These need more than their own file and its libraries. Without them a test is not run, and with them it would fail.
var useless = []string{
	"python", "python3", "cc", "gcc", "make", "man", "git", "gdb", "su", "sudo",
	"systemctl", "systemd-run", "coredumpctl",
}

// Check returns the workload that runs any of the tree's tests, given what Argument makes of it.
func (t *Tree) Check() (workload.Workload, error) {
	h := &workload.Harness{
		Script: checkScript, Files: map[string]string{}, Perl: true, Without: useless,
		Texts:    map[string]string{path.Join(inGuest, configFile): t.config.text},
		Mentions: []string{"mkfs." + t.fs, "fsck." + t.fs},
	}
	tops := []string{"check", "common", "ltp", "src", "tools"}
	for _, folder := range t.testFolders() {
		tops = append(tops, "tests/"+folder)
	}
	for _, top := range tops {
		if err := t.add(h, top); err != nil {
			return workload.Workload{}, err
		}
	}
	return workload.Workload{Command: []string{"./check"}, Harness: h}, nil
}

// add takes the files under a name, which need not be there.
func (t *Tree) add(h *workload.Harness, top string) error {
	return fs.WalkDir(os.DirFS(t.dir), top, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case os.IsNotExist(err):
			return nil
		case err != nil:
			return err
		case buildInput.MatchString(name) && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir() || buildInput.MatchString(name):
			return nil
		}
		onHost := filepath.Join(t.dir, name)
		h.Files[path.Join(inGuest, name)] = onHost
		if _, isTest := t.groups[strings.TrimPrefix(name, "tests/")]; isTest || top == "check" || top == "common" {
			script, err := os.ReadFile(onHost)
			h.Mentions = append(h.Mentions, string(script))
			return err
		}
		return nil
	})
}

// Argument is that of the workload from Check. An untraced test shows what comes of it without fsrace.
func (t Test) Argument(traced bool) string {
	mode := "untraced"
	if traced {
		mode = "traced"
	}
	return mode + " " + strings.Join(t.Arguments(), " ")
}

// Stress returns the workload that runs fsstress or fsx, given a number as its seed.
func (t *Tree) Stress() workload.Workload {
	h := &workload.Harness{Script: stressScript, Files: map[string]string{}}
	for _, name := range []string{"ltp/fsstress", "ltp/fsx"} {
		h.Files[path.Join(inGuest, name)] = filepath.Join(t.dir, name)
	}
	return workload.Workload{Command: []string{"fsstress", "fsx"}, Harness: h}
}
