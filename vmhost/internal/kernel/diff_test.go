package kernel

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const oneToTwo = "--- a/fs/toy.c\n+++ b/fs/toy.c\n@@ -1,3 +1,3 @@\n first\n-one\n+two\n last\n"

func toyBuild(t *testing.T, diffs ...string) *Build {
	tree := t.TempDir()
	check(t, os.Mkdir(filepath.Join(tree, "fs"), 0o755),
		os.WriteFile(filepath.Join(tree, "fs/toy.c"), []byte("moved\nfirst\none\nlast\n"), 0o644))
	b := &Build{Source: Source{Path: tree}, SourceDir: t.TempDir(), Progress: func(string) {}}
	for _, text := range diffs {
		b.Options.Diffs = append(b.Options.Diffs, Diff{"toy.patch", text})
	}
	return b
}

func TestDiffsApplyInOrderAndLeaveTheTreeAlone(t *testing.T) {
	twoToThree := strings.NewReplacer("-one", "-two", "+two", "+three").Replace(oneToTwo)
	b := toyBuild(t, oneToTwo, "A message.\n\n"+twoToThree+"--- /dev/null\n+++ b/lib/new.c\n@@ -0,0 +1 @@\n+new\n")
	source, err := b.read(t.Context())
	check(t, err, b.CheckDiffs(t.Context()))
	got := string(source.read("fs/toy.c")) + string(source.read("lib/new.c"))
	if got != "moved\nfirst\nthree\nlast\nnew\n" {
		t.Errorf("the build has %q", got)
	}
	tree := &contents{tree: b.Source.Path}
	if !strings.Contains(string(tree.read("fs/toy.c")), "one") || tree.read("lib/new.c") != nil {
		t.Error("the tree has changed")
	}
}

func TestADiffChangesATarballsFingerprintWhateverItsName(t *testing.T) {
	tarball := Source{Path: filepath.Join(toyBuild(t).Source.Path, "fs/toy.c"), Tarball: true}
	fingerprint := func(diffs ...Diff) string {
		sum, err := (&Build{Source: tarball, Options: Options{Diffs: diffs}}).Fingerprint(t.Context())
		check(t, err)
		return sum
	}
	patched := fingerprint(Diff{"a", oneToTwo})
	if patched == fingerprint() || patched != fingerprint(Diff{"b", oneToTwo}) {
		t.Error("it does not go by what the diff holds")
	}
}

func TestBadDiffs(t *testing.T) {
	for want, diffs := range map[string][]string{
		"changes no file":         {"some words\n"},
		"Hunk #1 FAILED":          {oneToTwo, oneToTwo},
		"can't find file":         {strings.ReplaceAll(oneToTwo, "toy.c", "other.c")},
		"no file within the tree": {strings.ReplaceAll(oneToTwo, "/fs/", "/../")},
		"malformed patch":         {strings.Replace(oneToTwo, "-one", "one", 1)},
	} {
		err := toyBuild(t, diffs...).CheckDiffs(t.Context())
		if !errors.Is(err, ErrBadOption) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
