package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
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
func (g gitTree) write(t *testing.T, statements ...statement) {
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
			exitRace, `\A.*"functions":\["shmem_statfs"\].*"kind":"crash","title":"` + title + `"\}\n\z`,
			`^the patch adds 0 races and 1 crash; reached 1 of 1 hunk`, `<failure type="new crash"`,
		}, append(check, "--json")...)
	})
	t.Run("a patch that adds a race", func(t *testing.T) {
		tree.write(t, counter)
		tree.expect(folder{t, t.TempDir()}, outcome{
			exitRace, `shmem_file_open / shmem_file_open`,
			`^the patch adds 1 race and 0 crashes`, `<failure type="new field"`,
		}, check...)
	})
	t.Run("a patch that breaks the mount", func(t *testing.T) {
		tree.write(t, noMount)
		tree.expect(folder{t, t.TempDir()}, outcome{
			exitRace, `crash: the kernel does not boot, mount`, `^the base starts`, `<failure type="new crash"`,
		}, check...)
	})

	tree.write(t, oops)
	tree.commit(t)
	tree.write(t, oops, harmless)
	shifted := t.TempDir()
	t.Run("a crash that the base has on another line", func(t *testing.T) {
		tree.expect(folder{t, shifted}, outcome{0, `\A\z`, `^note: old crash: \w+, ` + title, `failures="0"`},
			"check", "--base", "HEAD", "--runs", "20")
	})
	t.Run("a nightly job", func(t *testing.T) {
		learnt := []byte(folder{t, oopsed}.run("export", "--format", "baseline"))
		unaware := regexp.MustCompile(`(?m)^crash .*`).ReplaceAll(learnt, nil)
		for text, want := range map[string]outcome{
			string(learnt):  {0, `\A\z`, `^note: old crash: `, `failures="0"`},
			string(unaware): {exitRace, `crash: ` + title, `1 of 1 crash new`, `<failure type="new crash"`},
		} {
			baseline := filepath.Join(t.TempDir(), "baseline")
			if err := os.WriteFile(baseline, []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
			tree.expect(folder{t, shifted}, want, "fuzz", "--runs", "1", "--baseline", baseline, "--fail-on-new")
		}
	})
}
