package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	nats "github.com/nats-io/nats-server/v2/server"
)

// What the tests need to stand for several hosts.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// natsNode is nats-server with one configuration file.
func natsNode() {
	options := must(nats.ProcessConfigFile(os.Args[1]))
	server := must(nats.NewServer(options))
	server.ConfigureLogger()
	server.Start()
	server.WaitForShutdown()
}

// isolated runs a test again in namespaces of its own, and reports whether this is
// that run. There it needs no privilege to make networks and disks, every port is
// free, and all that it started ends with it.
func isolated(t *testing.T) bool {
	const inside = "FSRACE_TEST_ISOLATED"
	if os.Getenv(inside) != "" {
		sh(t, "ip", "link", "set", "lo", "up")
		return true
	}
	args := []string{"--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc",
		os.Args[0]}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || f.Name == "test.timeout" {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	command := exec.CommandContext(t.Context(), "unshare", append(args, "-test.v", "-test.run=^"+t.Name()+"$")...)
	command.Env = append(os.Environ(), inside+"=1", "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	command.Stdout, command.Stderr = t.Output(), t.Output()
	if err := command.Run(); err != nil {
		t.Fatal(err)
	}
	return false
}

// sh returns what a command prints, and fails the test if it fails.
func sh(t testing.TB, words ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.Command(words[0], words[1:]...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", words, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// number is 0 if the command fails, as one may while its servers start.
func number(words ...string) int {
	out, _ := exec.Command(words[0], words[1:]...).Output()
	n, _ := strconv.Atoi(string(bytes.TrimSpace(out)))
	return n
}

// A daemon is a command in the background, which may be started many times.
type daemon struct {
	t       testing.TB
	words   []string
	log     string
	process *os.Process
	ended   chan error
}

func start(t testing.TB, words ...string) *daemon {
	d := &daemon{t: t, words: words, log: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(func() {
		if d.kill(); t.Failed() {
			output := d.output()
			t.Logf("%v said:\n%s", d.words, output[max(0, len(output)-3000):])
		}
	})
	return d.again()
}

func (d *daemon) again() *daemon {
	log := must(os.OpenFile(d.log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600))
	defer log.Close()
	command := exec.Command(d.words[0], d.words[1:]...)
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		d.t.Fatal(err)
	}
	ended := make(chan error, 1)
	d.process, d.ended = command.Process, ended
	go func() { ended <- command.Wait(); close(ended) }()
	return d
}

func (d *daemon) output() string { return string(must(os.ReadFile(d.log))) }

func (d *daemon) running() bool {
	return !errors.Is(d.process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

// await returns the last group of a pattern, once the daemon has printed it.
func (d *daemon) await(pattern string) (group string) {
	d.t.Helper()
	eventually(d.t, fmt.Sprint(d.words, " says ", pattern), func() bool {
		running := d.running()
		match := regexp.MustCompile(pattern).FindStringSubmatch(d.output())
		if match == nil && !running {
			d.t.Fatalf("%v ended, and never said %s", d.words, pattern)
		} else if match != nil {
			group = match[len(match)-1]
		}
		return match != nil
	})
	return group
}

func (d *daemon) kill() {
	_ = d.process.Kill()
	<-d.ended //nolint:errcheck // it says only that it was killed
}

// stop fails the test unless Ctrl-C ends the daemon well.
func (d *daemon) stop() {
	d.t.Helper()
	_ = d.process.Signal(os.Interrupt)
	select {
	case err := <-d.ended:
		if err != nil {
			d.t.Fatalf("%v: %v", d.words, err)
		}
	case <-time.After(3 * time.Minute):
		d.t.Fatalf("%v does not stop", d.words)
	}
}

// The near end of the link to a far host.
const nearAddress, nearLink = "10.77.0.1", "near"

// farHost makes a network namespace with one link to ours, and returns the words that run a command there.
func farHost(t *testing.T) []string {
	holder := start(t, "unshare", "--net", "sh", "-c", "echo made; exec sleep infinity")
	holder.await("made")
	pid := strconv.Itoa(holder.process.Pid)
	there := []string{"nsenter", "--target", pid, "--net"}
	sh(t, "ip", "link", "add", nearLink, "type", "veth", "peer", "name", "far", "netns", pid)
	sh(t, "sh", "-ec", "ip address add "+nearAddress+"/24 dev near; ip link set near up")
	sh(t, append(there, "sh", "-ec", "ip address add 10.77.0.2/24 dev far; ip link set far up")...)
	return there
}

// bareHost returns the words that run a command with an empty cache, and nothing on its PATH but QEMU and fsrace.
func bareHost(t *testing.T) []string {
	bin := t.TempDir()
	for _, program := range []string{"qemu-system-x86_64", "fsrace"} {
		if err := os.Symlink(must(exec.LookPath(program)), filepath.Join(bin, program)); err != nil {
			t.Fatal(err)
		}
	}
	return []string{"env", "FSRACE_CACHE=" + t.TempDir(), "PATH=" + bin}
}
