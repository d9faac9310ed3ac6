package jobs_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/vmhost"
)

func second[T any](_ T, err error) error { return err }

func TestBadInputIsRefusedBeforeAnythingIsBuiltOrMade(t *testing.T) {
	ctx, env := t.Context(), newEnv(t)
	missing, nonsense := filepath.Join(t.TempDir(), "missing"), write(t, filepath.Join(t.TempDir(), "junk"), "1: junk(")
	on := func(fs string) jobs.Options { return jobs.Options{TargetOptions: jobs.TargetOptions{FS: fs}} }
	noProfile, badCall := on("ext4"), on("ext4")
	noProfile.Profiles, badCall.Calls = []string{}, []string{"frobnicate"}
	exec := func(o jobs.ExecOptions) error {
		_, _, err := env.Exec(ctx, on("ext4"), o)
		return err
	}
	replay := func(arg string) error { return env.Replay(ctx, jobs.ReplayOptions{}, []string{arg}, nil) }
	for want, err := range map[string]error{
		"no file system named": second(env.Fuzz(ctx, on(""))),
		"unknown file system":  second(env.Fuzz(ctx, on("fat64"))),
		"--profile names none": second(env.Fuzz(ctx, noProfile)),
		"frobnicate":           second(env.Fuzz(ctx, badCall)),
		"name a program file":  second(env.RunFile(ctx, on("ext4"), missing)),
		"junk:1":               second(env.RunFile(ctx, on("ext4"), nonsense)),
		"nothing was imported": second(env.Import(ctx, []string{nonsense})),
		"give --baseline":      second(env.Baseline(ctx, missing, "")),
		"no work folder":       second(env.Retry(ctx, nil)),
		"--timeout":            exec(jobs.ExecOptions{}),
		"NAME=VALUE":           exec(jobs.ExecOptions{Workload: vmhost.Workload{Environment: []string{"=1"}}}),
		"give an id":           replay(missing),
		"holds no file":        replay(t.TempDir()),
		"give --report":        env.Reproduce(ctx, on("ext4"), missing, nil),
		"no bus named":         env.Work(ctx, jobs.WorkOptions{VMs: 1}),
		"nowhere to store":     (&jobs.Env{NATS: access.Service{URL: "bus"}}).Work(ctx, jobs.WorkOptions{StoreTraces: true}),
	} {
		expectBadInput(t, err, want)
	}
	if _, err := os.Stat(env.Workdir); err == nil {
		t.Error("the work folder has been made")
	}
}

func TestTextFromAGuestCannotSteerATerminal(t *testing.T) {
	if got := jobs.Printable("a\x1b[2J\nb\u009bé"); got != "a [2J b é" {
		t.Errorf("got %q", got)
	}
}
