package kernel

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// write takes names and texts in turn.
func write(t *testing.T, dir string, files ...string) string {
	t.Helper()
	for ; len(files) > 0; files = files[2:] {
		name := filepath.Join(dir, files[0])
		check(t, os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(files[1]), 0o644))
	}
	return dir
}

func git(t *testing.T, tree string, args ...string) {
	t.Helper()
	args = append([]string{"-C", tree, "-c", "user.name=test", "-c", "user.email=test@example.org"}, args...)
	if out, err := command(t.Context(), "git", args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func buildOf(t *testing.T, tree string) *Build {
	return &Build{Source: Source{Path: tree}, SourceDir: t.TempDir(), Progress: func(string) {}}
}

func contentsOf(t *testing.T, b *Build) *contents {
	t.Helper()
	c, err := b.read(t.Context())
	check(t, err)
	return c
}

func TestAFailedBuildShowsItsCause(t *testing.T) {
	b := Build{Dir: t.TempDir()}
	write(t, b.Mirror(), "Makefile", "vmlinux:\n\techo 'int broken(' | gcc -xc -fsyntax-only -\n")
	err := b.make(t.Context(), func(string) {}, "vmlinux")
	if err == nil || !strings.Contains(err.Error(), "error: expected") || !strings.Contains(err.Error(), "build.log") {
		t.Errorf("got %v", err)
	}
}

func TestAModuleThatDoesNotBuildIsNamedByItsOwnPath(t *testing.T) {
	b := Build{Dir: t.TempDir(), Options: Options{Module: "my/fs"}}
	write(t, b.Mirror(), ModuleDir+"/a.c", "int broken(", "Makefile", "vmlinux:\n\tgcc -fsyntax-only "+
		"$(CURDIR)/$(FSRACE_MODULE)a.c\n")
	err := b.make(t.Context(), func(string) {}, "vmlinux")
	if !errors.Is(err, ErrBadModule) || !strings.Contains(err.Error(), "\n  my/fs/a.c:1:") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyANeededOptionThatIsDroppedStopsTheBuild(t *testing.T) {
	asked := []string{"# a remark", "CONFIG_PROC_SYSCTL=y", "CONFIG_GONE=y", "CONFIG_SMP=y"}
	got := []string{"CONFIG_SYSCTL=y", "CONFIG_SMP=y"}
	if dropped := lacked(asked, got); len(dropped) != 1 || dropped[0] != "CONFIG_GONE=y" {
		t.Errorf("dropped: %q", dropped)
	}
	err := (Options{}).verify(asked, got)
	if !errors.Is(err, ErrBadOption) || !strings.Contains(err.Error(), "CONFIG_GONE") {
		t.Errorf("got %v", err)
	}
}
