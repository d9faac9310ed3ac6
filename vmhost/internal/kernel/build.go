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

// A Build makes the kernel of one source.
type Build struct {
	Source    Source
	Options   Options
	Undo      *Patch // if set, the source is built as it was before this
	SourceDir string // keeps what has been read of the source
	Dir       string // the build folder, which no other process may use meanwhile
	Progress  func(line string)

	source *contents // once it has been read
}

// Mirror is the source as it is compiled.
func (b *Build) Mirror() string { return filepath.Join(b.Dir, "mirror") }

// Vmlinux is the kernel that Make leaves, with its debug information.
func (b *Build) Vmlinux() string { return filepath.Join(b.objects(), "vmlinux") }

func (b *Build) objects() string { return filepath.Join(b.Dir, "objects") }

func (b *Build) log() string { return filepath.Join(b.Dir, "build.log") }

// Prepare does all of a build that can show fsrace to be unfit for the source: it places the hooks, configures the
// kernel, and compiles the hooks and the runtime. It returns what the guest will not see, or will lack.
func (b *Build) Prepare(ctx context.Context) (unseen []string, err error) {
	source, err := b.read(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := b.Options.scope(source.tree); err != nil {
		return nil, err
	}
	return b.placeHooks(ctx, source)
}

// Make follows Prepare, and brings Vmlinux up to date. After an interruption it goes on from there.
func (b *Build) Make(ctx context.Context) error {
	return b.compile(ctx, newEstimate(b.objects(), b.Progress), "vmlinux")
}

func (b *Build) compile(ctx context.Context, watch func(string), args ...string) error {
	scope, err := b.Options.scope(b.source.tree)
	if err != nil {
		return err
	}
	return b.make(ctx, watch, append(args, fmt.Sprint("-j", runtime.NumCPU()), "FSRACE_INSTRUMENT="+scope)...)
}

// variables are what make is told at every step.
func (b *Build) variables() []string {
	module := ""
	if b.Options.Module != "" {
		module = ModuleDir + "/"
	}
	return []string{
		"-C", b.Mirror(), "O=" + b.objects(), "ARCH=x86_64", "CC=" + b.Options.CC(),
		"FSRACE_RUNTIME=" + b.Options.runtimeDir(), "FSRACE_MODULE=" + module,
	}
}

// make runs the kernel's make, and hands each line of its output to watch.
func (b *Build) make(ctx context.Context, watch func(string), args ...string) error {
	log, err := os.Create(b.log())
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
		return b.failure(strings.Join(complaints, "\n  "), b.log())
	}
	return nil
}

// ErrBadModule marks a build that failed in the user's module.
var ErrBadModule = errors.New("the module does not build")

func (b *Build) failure(complaints, log string) error {
	cause := errors.New("the kernel build failed")
	if b.Options.Module != "" && strings.Contains(complaints, ModuleDir+"/") {
		cause = ErrBadModule
		complaints = strings.ReplaceAll(complaints, ModuleDir+"/", filepath.Clean(b.Options.Module)+"/")
	}
	return fmt.Errorf("%w:\n  %s\nfix that and run again, and the build goes on from there; the whole log is %s",
		cause, complaints, log)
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
func (b *Build) Release() (string, error) {
	text, err := os.ReadFile(filepath.Join(b.objects(), "include/config/kernel.release"))
	return string(bytes.TrimSpace(text)), err
}
