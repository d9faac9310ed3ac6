package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	seccomp "github.com/elastic/go-seccomp-bpf"
)

// clickhouse-local trusts its user. Some of its functions and formats ask for no
// grant, and a subquery's settings escape the constraints of config.xml. So the
// host's network and files are also kept from it from outside.

// denyNetwork keeps the calling goroutine's thread, and all threads that the engine
// starts from it, from opening connections and from running programs.
func denyNetwork() error {
	runtime.LockOSThread() // for good, so that no other goroutine gets this thread
	err := seccomp.LoadFilter(seccomp.Filter{NoNewPrivs: true, Policy: seccomp.Policy{
		DefaultAction: seccomp.ActionAllow,
		Syscalls: []seccomp.SyscallGroup{
			{Action: seccomp.ActionErrno, Names: []string{"connect", "execve", "execveat"}},
		},
	}})
	if err != nil {
		return fmt.Errorf("cannot confine the ClickHouse engine, so use a server with --clickhouse: %w", err)
	}
	return nil
}

// denyFiles leaves the process in a working directory that is deleted. The engine
// takes that directory for the home of its user's files, and resolves it before it
// opens any path that a query names, even an absolute one. That now fails.
// The paths of its own data are absolute, and do not go that way.
func denyFiles(dir string) error {
	nowhere := filepath.Join(dir, "nowhere")
	return errors.Join(os.MkdirAll(nowhere, 0o700), os.Chdir(nowhere), os.Remove(nowhere))
}
