package embedded

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

const pollInterval = 10 * time.Millisecond

// A Lease keeps a work folder's server process alive.
type Lease struct {
	Endpoint
	folder  folder
	clients *flock.Flock
}

// Attach finds the server process that serves dir, an absolute path, or starts it.
func Attach(ctx context.Context, dir, library string) (*Lease, error) {
	f := folder(dir)
	lease := &Lease{folder: f, clients: f.lock("clients")}
	if err := lease.attach(ctx, library); err != nil {
		lease.Close()
		return nil, f.explain(err)
	}
	return lease, nil
}

func (l *Lease) attach(ctx context.Context, library string) (err error) {
	if err := os.MkdirAll(string(l.folder), 0o700); err != nil {
		return err
	}
	if _, err := l.clients.TryRLockContext(ctx, pollInterval); err != nil {
		return err
	}
	start := l.folder.lock("start")
	defer start.Close()
	if _, err := start.TryLockContext(ctx, pollInterval); err != nil {
		return err
	}
	l.Endpoint, err = l.folder.findOrStart(ctx, library)
	return err
}

func (f folder) findOrStart(ctx context.Context, library string) (endpoint Endpoint, err error) {
	var ended <-chan struct{}
	for {
		if ended == nil && !f.serverRuns() {
			ended, err = f.start(library)
			if err != nil {
				return endpoint, err
			}
		}
		text, err := os.ReadFile(f.path("endpoint.json"))
		if err == nil {
			return endpoint, json.Unmarshal(text, &endpoint)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return endpoint, err
		}
		if err := f.checkSpace(); err != nil {
			return endpoint, err
		}
		select {
		case <-ended:
			return endpoint, fmt.Errorf("the work folder's NATS and ClickHouse did not start: %s says why",
				f.path("helper.log"))
		case <-ctx.Done():
			return endpoint, ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// checkSpace keeps the servers from starting on a disk where they would leave their files half written.
func (f folder) checkSpace() error {
	free := FreeSpace(string(f))
	if free >= minFreeSpace {
		return nil
	}
	return fmt.Errorf("the disk that holds %s is full, with %s free: make room for %s, and try again",
		f, humanize.IBytes(free), humanize.IBytes(minFreeSpace))
}

func (f folder) serverRuns() bool {
	alive := f.lock("helper")
	defer alive.Close()
	free, err := alive.TryRLock()
	return !free && err == nil
}

func (f folder) start(library string) (<-chan struct{}, error) {
	if err := cmp.Or(f.checkSpace(), f.checkAccess()); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := os.RemoveAll(f.path("endpoint.json")); err != nil {
		return nil, err
	}
	log, err := os.Create(f.path("helper.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	// Unlike its path, this still works after the binary is replaced or deleted.
	cmd := exec.Command("/proc/self/exe", command, string(f), library)
	cmd.Args[0] = self
	cmd.Stdout, cmd.Stderr = log, log
	// It outlives us if other clients remain, and our terminal's signals are not for it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// ClickHouse's allocator otherwise keeps hundreds of megabytes that inserts have freed.
	cmd.Env = append(os.Environ(), "JE_MALLOC_CONF=narenas:2,percpu_arena:disabled,dirty_decay_ms:4000")
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // its log says how it ended
		close(ended)
	}()
	return ended, nil
}

// Served reports whether the server process that was attached to still runs.
func (l *Lease) Served() bool {
	var current Endpoint
	text, err := os.ReadFile(l.folder.path("endpoint.json"))
	return err == nil && json.Unmarshal(text, &current) == nil && current == l.Endpoint && l.folder.serverRuns()
}

// ProcessorTime is how much the server process has used, or 0 if it has ended.
func (l *Lease) ProcessorTime() time.Duration {
	// This is the clock that clock_getcpuclockid(3) gives.
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^l.PID<<3|2), &used)
	return time.Duration(used.Nano())
}

// Close gives up the lease. The last client waits for the server process to end, so
// that the folder can be moved or deleted as soon as a command returns.
func (l *Lease) Close() {
	last, _ := l.clients.TryLock()
	l.clients.Close()
	if last {
		l.folder.awaitServerEnd()
	}
	l.folder.removeIfCopy()
}

func (f folder) awaitServerEnd() {
	deadline := time.Now().Add(10 * time.Second)
	for f.serverRuns() && time.Now().Before(deadline) {
		time.Sleep(pollInterval)
	}
}
