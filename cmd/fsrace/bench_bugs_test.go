package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// bugFolder has one bug, which makes symlink on tmpfs oops. Its smallest program is one quick call.
func bugFolder(t *testing.T) string {
	dir := t.TempDir()
	tree := gitTree{dir: filepath.Join(dir, "b")}
	sh(t, "tar", "--extract", "--strip-components=1", "--file", "/usr/src/linux-source-6.12.tar.xz",
		"--directory", dir, "--one-top-level=b", "--occurrence", "linux-source-6.12/mm/shmem.c")
	sh(t, "cp", "-r", tree.dir, filepath.Join(dir, "a"))
	tree.original = must(os.ReadFile(tree.file()))
	tree.write(t, statement{"shmem_symlink", "BUG_ON(dir->i_sb->s_magic == TMPFS_MAGIC);"})
	diff := exec.CommandContext(t.Context(), "diff", "-u", "--label", "a/mm/shmem.c", "--label", "b/mm/shmem.c",
		filepath.Join(dir, "a/mm/shmem.c"), tree.file())
	patch, _ := diff.Output() // it fails since they differ
	for name, text := range map[string]string{
		"T1.patch": string(patch), "T2.patch": strings.ReplaceAll(string(patch), "shmem.c", "none.c"),
		"bugs.tsv": "id\tfs\tprofile\tkind\nT1\ttmpfs\tdefault\tassertion\nT2\ttmpfs\tdefault\tassertion\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestBenchBugs(t *testing.T) {
	dir, kept := bugFolder(t), t.TempDir()
	expect := func(status int, pattern string, args ...string) {
		t.Helper()
		args = append([]string{"bench", "bugs", dir, "--vms", "1", "--for", "80s", "--keep", kept}, args...)
		command := exec.CommandContext(t.Context(), "fsrace", args...)
		said, _ := command.CombinedOutput()
		if got := command.ProcessState.ExitCode(); got != status || !regexp.MustCompile("(?m)"+pattern).Match(said) {
			t.Fatalf("%q: the exit status is %d, and %s is wanted in:\n%s", args, got, pattern, said)
		}
	}
	expect(exitBadInput, `T2.patch does not apply`)
	expect(exitBadInput, `has no bug "T3": give --only any of T1, T2`, "--only", "T3")
	expect(exitBadInput, `run --side fsrace first`, "--only", "T1", "--side", "stock")

	const row = `^T1 +tmpfs +default +assertion +[\d.]+ s +not run +crash +kernel BUG at \S+ in shmem_symlink\n`
	expect(0, row+`fsrace found 1 of 1; the stock kernel has not run$`, "--only", "T1", "--side", "fsrace")
	expect(0, row+`T2 .* not run +not run`, "--side", "none")
	expect(0, `\A\{"id":"T1",.*"fsrace":\{"seconds":[\d.]+,"kind":"crash",.*"stock":null\}\n\z`,
		"--only", "T1", "--side", "fsrace", "--json")
}
