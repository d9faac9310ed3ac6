package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A statement is added at the start of a function of mm/shmem.c. Guests are cached by their
// source, so each change to one of these costs a build.
type statement struct{ function, text string }

var (
	oops     = statement{"shmem_statfs", "BUG_ON(dentry->d_sb->s_magic == TMPFS_MAGIC);"}
	harmless = statement{"shmem_statfs", "if (!buf)\n\t\treturn -EFAULT;"}
	counter  = statement{"shmem_file_open", "static unsigned long opens;\n\tif (!++opens)\n\t\treturn -EIO;"}
	noMount  = statement{"shmem_fill_super", "if (!(sb->s_flags & SB_KERNMOUNT))\n\t\treturn -EINVAL;"}
)

// A gitTree is the default kernel's source. Git has only tmpfs's file of it, which keeps it quick.
type gitTree struct {
	dir      string
	original []byte
}

func newGitTree(t *testing.T) gitTree {
	tree := gitTree{dir: t.TempDir()}
	sh(t, "tar", "--extract", "--strip-components=1", "--file", "/usr/src/linux-source-6.12.tar.xz",
		"--directory", tree.dir)
	sh(t, "git", "-C", tree.dir, "init")
	tree.original = must(os.ReadFile(tree.file()))
	return tree
}

func (g gitTree) file() string { return filepath.Join(g.dir, "mm/shmem.c") }

// write leaves the file as it came, but for some statements.
func (g gitTree) write(t testing.TB, statements ...statement) {
	text := g.original
	for _, s := range statements {
		start := regexp.MustCompile(`(?m)^static int ` + s.function + `\([^;{]*\{\n`).FindIndex(text)
		if start == nil {
			t.Fatalf("mm/shmem.c has no %s", s.function)
		}
		text = slices.Concat(text[:start[1]], []byte("\t"+s.text+"\n"), text[start[1]:])
	}
	if err := os.WriteFile(g.file(), text, 0o644); err != nil {
		t.Fatal(err)
	}
}

func (g gitTree) commit(t *testing.T) {
	sh(t, "git", "-C", g.dir, "add", "--force", g.file())
	sh(t, "git", "-C", g.dir, "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgSign=false",
		"commit", "--allow-empty", "--message", "The base")
}

// An outcome is what is expected of a command: its exit status, and a pattern for each thing that it writes.
type outcome struct {
	status                int
	stdout, stderr, junit string
}

func (g gitTree) expect(f folder, want outcome, args ...string) {
	f.t.Helper()
	junit := filepath.Join(f.t.TempDir(), "junit.xml")
	words := append(f.words(args...),
		"--kernel", g.dir, "--fs", "tmpfs", "--fresh", "--vms", "1", "--seed", "1", "--junit", junit)
	var stderr bytes.Buffer
	command := exec.CommandContext(f.t.Context(), words[0], words[1:]...)
	command.Stderr = &stderr
	stdout, _ := command.Output()
	if status := command.ProcessState.ExitCode(); status != want.status {
		f.t.Fatalf("the exit status is %d:\n%s%s", status, stdout, &stderr)
	}
	got := [][]byte{stdout, stderr.Bytes(), must(os.ReadFile(junit))}
	for i, pattern := range []string{want.stdout, want.stderr, want.junit} {
		if !regexp.MustCompile("(?m)" + pattern).Match(got[i]) {
			f.t.Errorf("no %s in:\n%s", pattern, got[i])
		}
	}
}

func TestCheck(t *testing.T) {
	const title = `kernel BUG at mm/shmem.c:\d+! in shmem_statfs`
	tree, oopsed := newGitTree(t), t.TempDir()
	check := []string{"check", "--base", "HEAD", "--first", "--for", "5m"}
	tree.commit(t)

	t.Run("a patch that only oopses", func(t *testing.T) {
		tree.write(t, oops)
		tree.expect(folder{t, oopsed}, outcome{
			exitFound, `\A.*"functions":\["shmem_statfs"\].*"kind":"crash","title":"` + title + `".*\n\z`,
			`^the patch adds 1 crash; reached 1 of 1 hunk`, `<failure type="new crash"`,
		}, append(check, "--json")...)
	})
	t.Run("that oops is a finding like any other", func(t *testing.T) { testCrash(folder{t, oopsed}, tree) })
	t.Run("a patch that adds a race", func(t *testing.T) {
		tree.write(t, counter)
		tree.expect(folder{t, t.TempDir()}, outcome{
			exitFound, `shmem_file_open / shmem_file_open`,
			`^the patch adds 1 race;`, `<failure type="new field"`,
		}, check...)
	})
	t.Run("a patch that breaks the mount", func(t *testing.T) {
		tree.write(t, noMount)
		tree.expect(folder{t, t.TempDir()}, outcome{
			exitFound, `crash: the kernel does not boot, mount`, `^the base starts`, `<failure type="new crash"`,
		}, check...)
	})

	tree.write(t, oops)
	tree.commit(t)
	tree.write(t, oops, harmless)
	shifted := t.TempDir()
	t.Run("a crash that the base has on another line", func(t *testing.T) {
		tree.expect(folder{t, shifted}, outcome{0, `\A\z`, `^note: old crash: \w+, ` + title, `failures="0"`},
			"check", "--base", "HEAD", "--runs", "40")
	})
	t.Run("a crash has one id in both builds", func(t *testing.T) {
		const query = "SELECT DISTINCT id FROM findings WHERE kind = 'crash'"
		before, after := (folder{t, oopsed}).run("sql", query), (folder{t, shifted}).run("sql", query)
		if before != after {
			t.Errorf("it was %q, and is %q", before, after)
		}
	})
	t.Run("a nightly job", func(t *testing.T) {
		learnt := []byte(folder{t, oopsed}.run("export", "--format", "baseline"))
		unaware := regexp.MustCompile(`(?m)^crash .*`).ReplaceAll(learnt, nil)
		for text, want := range map[string]outcome{
			string(learnt):  {0, `\A\z`, `^note: old crash: `, `failures="0"`},
			string(unaware): {exitFound, `crash: ` + title, `^1 of 1 crash( and \d+ of \d+ races?)? new`, `<failure type="new crash"`},
		} {
			baseline := filepath.Join(t.TempDir(), "baseline")
			if err := os.WriteFile(baseline, []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
			tree.expect(folder{t, shifted}, want, "fuzz", "--runs", "1", "--baseline", baseline, "--fail-on-new")
		}
	})
}

// testCrash takes the oops of a tree from its listing to its checked fix.
func testCrash(f folder, tree gitTree) {
	expect := func(what, text string, patterns ...string) {
		f.t.Helper()
		for _, pattern := range patterns {
			if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
				f.t.Errorf("%s has no %s:\n%s", what, pattern, text)
			}
		}
	}
	id := f.run("races")[:12]
	file := filepath.Join(f.t.TempDir(), "oops.race")
	if err := os.WriteFile(file, []byte(f.run("export", id)), 0o644); err != nil {
		f.t.Fatal(err)
	}
	report := f.run("show", id)
	expect("the report", report, `\Akernel BUG at .*\ncrash \w+\n\nAt fault:\n  mm/shmem.c:\d+, in shmem_statfs\n +BUG_ON`+
		`.*\n\nMinimised:\n(  1: mkdir.*\n)*(  1: .*\n){1,2}  # happens with no delays`,
		`^One thread is enough\.$`, `^Replay: `)
	if strings.Count(report, "Stack:") != 1 || regexp.MustCompile(`__tsan|kcsan|Call Trace`).MatchString(report) {
		f.t.Errorf("the report has not one clean stack:\n%s", report)
	}
	expect("the reproducer", f.run("export", id, "--format", "c"), `kernel BUG at`, `statfs`)
	expect("the events", f.run("events"), ` kernel_crashed `+id, ` race_minimised `+id)

	replay := func(status int, stdout string) {
		f.t.Helper()
		words := f.words("replay", file, "--kernel", tree.dir)
		command := exec.CommandContext(f.t.Context(), words[0], words[1:]...)
		said, _ := command.CombinedOutput()
		if expect("the replay", string(said), stdout); command.ProcessState.ExitCode() != status {
			f.t.Errorf("the replay's exit status is %d", command.ProcessState.ExitCode())
		}
	}
	replay(exitFound, `: still happens, in 10 of 10 runs$`)
	tree.write(f.t)
	replay(0, `: fixed, in \d+ runs`)

	f.run("triage", id, "reported", "--note", "on the list")
	expect("the view", f.run("sql", "SELECT kind, triage, functions FROM findings WHERE id = '"+id+"'"),
		`^crash\treported\t\['shmem_statfs'\]$`)
	expect("the baseline", f.run("export", "--format", "baseline"),
		`^crash tmpfs kernel BUG .* # reported: on the list$`)
}
