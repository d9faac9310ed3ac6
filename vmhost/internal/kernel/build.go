package kernel

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A Build is the lasting build folder of one source. The caller keeps two
// processes from using it at once.
type Build struct {
	Source   Source
	Options  Options
	Dir      string
	Undo     *Patch // if set, the source is built as it was before this
	Progress func(line string)
}

// Mirror is the source as it is compiled.
func (b Build) Mirror() string { return filepath.Join(b.Dir, "mirror") }

// Vmlinux is the kernel that Make leaves, with its debug information.
func (b Build) Vmlinux() string { return filepath.Join(b.objects(), "vmlinux") }

func (b Build) objects() string { return filepath.Join(b.Dir, "objects") }

func (b Build) undone() map[string][]byte {
	if b.Undo == nil {
		return nil
	}
	return b.Undo.before
}

// Tree returns the source as a folder, unpacking a tarball if need be.
func (b Build) Tree(ctx context.Context) (string, error) {
	if !b.Source.Tarball {
		return b.Source.Path, nil
	}
	tree, record := filepath.Join(b.Dir, "unpacked"), filepath.Join(b.Dir, "unpacked.stamp")
	info, err := os.Stat(b.Source.Path)
	if err != nil {
		return "", err
	}
	if old, err := os.ReadFile(record); err == nil && string(old) == stamp(info) {
		return tree, nil
	}
	b.Progress("unpacking " + b.Source.Path)
	if err := errors.Join(os.RemoveAll(record), os.RemoveAll(tree)); err != nil {
		return "", err
	}
	if err := unpack(ctx, b.Source.Path, tree); err != nil {
		return "", err
	}
	return tree, os.WriteFile(record, []byte(stamp(info)), 0o644)
}

// Make brings Vmlinux up to date. After an interruption it goes on from there.
func (b Build) Make(ctx context.Context) error {
	tree, err := b.Tree(ctx)
	if err != nil {
		return err
	}
	scope, err := b.Options.scope(tree)
	if err != nil {
		return err
	}
	b.Progress("mirroring the kernel source")
	files, err := scan(ctx, tree)
	if err != nil {
		return err
	}
	module, err := moduleFiles(ctx, b.Options.Module)
	if err != nil {
		return err
	}
	if err := (mirror{tree, b.Mirror(), b.undone(), module, b.Options.Stock}).update(files); err != nil {
		return err
	}
	b.Progress("configuring the kernel")
	if err := b.configure(ctx); err != nil {
		return err
	}
	return b.make(ctx, newEstimate(b.objects(), b.Progress), fmt.Sprint("-j", runtime.NumCPU()), "FSRACE_INSTRUMENT="+scope, "vmlinux")
}

// variables are what make is told at every step.
func (b Build) variables() []string {
	dir, module := runtimeDir, ""
	if b.Options.Stock {
		dir = stockDir
	}
	if b.Options.Module != "" {
		module = ModuleDir + "/"
	}
	return []string{"-C", b.Mirror(), "O=" + b.objects(), "ARCH=x86_64", "CC=" + b.Options.CC(), "FSRACE_RUNTIME=" + dir, "FSRACE_MODULE=" + module}
}

// make runs the kernel's make, and hands each line of its output to watch.
func (b Build) make(ctx context.Context, watch func(string), args ...string) error {
	logName := filepath.Join(b.Dir, "build.log")
	log, err := os.Create(logName)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := command(ctx, "make", append(b.variables(), args...)...)
	// Only what make needs: the user's KBUILD_OUTPUT or CC must not reach it.
	// The fixed stamps make equal sources give an equal kernel, and so one campaign.
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "TMPDIR=" + os.TempDir(), "LC_ALL=C", "KBUILD_BUILD_TIMESTAMP=2025-01-01",
		"KBUILD_BUILD_USER=fsrace", "KBUILD_BUILD_HOST=fsrace", "KBUILD_BUILD_VERSION=1",
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	var complaints []string
	for lines := bufio.NewScanner(io.TeeReader(out, log)); lines.Scan(); {
		line := strings.ReplaceAll(lines.Text(), b.Mirror()+"/", "")
		watch(line)
		if len(complaints) < 5 && isComplaint(line) {
			complaints = append(complaints, line)
		}
	}
	if err := cmd.Wait(); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		return b.failure(strings.Join(complaints, "\n  "), logName)
	}
	return nil
}

// ErrBadModule marks a build that failed in the user's module.
var ErrBadModule = errors.New("the module does not build")

func (b Build) failure(complaints, log string) error {
	cause := errors.New("the kernel build failed")
	if b.Options.Module != "" && strings.Contains(complaints, ModuleDir+"/") {
		cause, complaints = ErrBadModule, strings.ReplaceAll(complaints, ModuleDir+"/", filepath.Clean(b.Options.Module)+"/")
	}
	return fmt.Errorf("%w:\n  %s\nfix that and run again, and the build goes on from there; the whole log is %s", cause, complaints, log)
}

func isComplaint(line string) bool {
	return slices.ContainsFunc([]string{"error:", "***", "undefined reference", "not found", "No space left"},
		func(sign string) bool { return strings.Contains(line, sign) })
}

// command ends a tool gently, so that make can delete a half-written object.
// It does so too if this process is killed, or the next build would find the
// folder unlocked and still in use.
func command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// Release is the version of the kernel that Make built.
func (b Build) Release() (string, error) {
	text, err := os.ReadFile(filepath.Join(b.objects(), "include/config/kernel.release"))
	return string(bytes.TrimSpace(text)), err
}
