package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

func TestMain(m *testing.M) {
	storage.RunHelper()
	testscript.Main(m, map[string]func(){"fsrace": main, "nats-node": natsNode})
}

func TestScripts(t *testing.T) {
	cache, err := vmhost.DefaultCache()
	if err != nil {
		t.Fatal(err)
	}
	examples, _ := filepath.Abs("../../examples")
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "FSRACE_CACHE="+cache, "EXAMPLES="+examples)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": status, "capture": capture},
	})
}

// status N COMMAND... runs a command that must end with the exit status N.
func status(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	if exit, failed := ts.Exec(args[1], args[2:]...).(*exec.ExitError); failed { //nolint:errorlint // it is not wrapped
		got = exit.ExitCode()
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("the exit status is %d", got)
	}
}

// capture NAME PATTERN sets a variable to the first group of a pattern in stdout.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match")
		return
	}
	ts.Setenv(args[0], match[1])
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting until", what)
		}
	}
}

// process returns the name and the parent of a process, or no name if it has ended.
func process(pid string) (name, parent string) {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	if match := regexp.MustCompile(`\((.*)\) [^Z] (\d+)`).FindSubmatch(stat); match != nil {
		return string(match[1]), string(match[2])
	}
	return "", ""
}

func childrenOf(parent int) map[string]string {
	children := map[string]string{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if name, of := process(entry.Name()); of == strconv.Itoa(parent) {
			children[entry.Name()] = name
		}
	}
	return children
}

func TestAKilledCampaignLeavesNothingRunningAndResumes(t *testing.T) {
	dir := t.TempDir()
	fsrace := func(args ...string) *exec.Cmd {
		return exec.CommandContext(t.Context(), "fsrace", append(args, "--workdir", dir)...)
	}
	number := func(query string) int {
		out, _ := fsrace("sql", query).Output()
		n, _ := strconv.Atoi(string(bytes.TrimSpace(out)))
		return n
	}
	first := fsrace("fuzz", "--fs", "tmpfs", "--vms", "1")
	if err := first.Start(); err != nil {
		t.Fatal(err)
	}
	hasQEMU := func() bool { return strings.Contains(fmt.Sprint(childrenOf(first.Process.Pid)), "qemu") }
	const confirmed = "SELECT count() FROM races WHERE status = 'confirmed'"
	eventually(t, "a race is confirmed", func() bool { return hasQEMU() && number(confirmed) > 0 })

	second := fsrace("fuzz", "--fs", "tmpfs")
	out, _ := second.CombinedOutput()
	if second.ProcessState.ExitCode() != exitBadInput ||
		!bytes.Contains(out, fmt.Append(nil, "as process ", first.Process.Pid)) {
		t.Errorf("a second coordinator says: %s", out)
	}

	runs, races, children := number("SELECT count() FROM runs"), number(confirmed), childrenOf(first.Process.Pid)
	_, _ = first.Process.Kill(), first.Wait()
	for pid, name := range children {
		eventually(t, name+" ends", func() bool { name, _ := process(pid); return name == "" })
	}
	if out, err := fsrace("fuzz", "--fs", "tmpfs", "--vms", "1", "--for", "10s").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if number("SELECT count() FROM runs") <= runs || number(confirmed) < races ||
		number("SELECT count() FROM campaigns") != 1 {
		t.Errorf("the campaign did not go on from its %d runs and %d races", runs, races)
	}
	if number("SELECT sum(records) FROM runs") != number("SELECT count() FROM records") {
		t.Error("the runs and their records do not add up")
	}
}
