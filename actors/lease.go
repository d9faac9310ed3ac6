package actors

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

const unreleased = "(devel)"

// Release is the version that Go gave this build.
func Release() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return unreleased
}

// version is the same for two builds of one commit. A build of anything else has a hash of its binary.
var version = sync.OnceValue(func() string {
	version := Release()
	if version != unreleased && !strings.HasSuffix(version, "+dirty") {
		return version
	}
	binary, _ := os.ReadFile("/proc/self/exe")
	sum := sha256.Sum256(binary)
	return fmt.Sprintf("%s, binary %x", version, sum[:6])
})

func newProcess() *messages.Process {
	host, _ := os.Hostname()
	return &messages.Process{Id: messages.ID(rand.Text()), Host: strings.ToValidUTF8(host, "?"), Pid: uint32(os.Getpid()), Version: version()}
}

// A lease makes a process its campaign's one coordinator. It is an entry in the
// roster, which also tells workers and the dashboard of the campaign.
type lease struct {
	campaign *campaign
	process  *messages.Process
	folder   string
	unlock   func()
	machine  atomic.Pointer[messages.MachineSpec] // once its parts are on the bus
}

// takeLease fails with storage.ErrBusy if the campaign has a coordinator, or had one a moment ago.
func (c *campaign) takeLease(ctx context.Context) (l *lease, err error) {
	if l, err = c.lockFolder(); err != nil {
		return nil, err
	}
	if err := l.renew(ctx); err != nil {
		l.unlock()
		return nil, err
	}
	return l, nil
}

// awaitLease waits for that of a coordinator on another host to run out, as it does if that one is dead.
func (c *campaign) awaitLease(ctx context.Context) (l *lease, err error) {
	if l, err = c.lockFolder(); err != nil {
		return nil, err
	}
	renew := func() error { return c.endure(ctx, func() error { return l.renew(ctx) }) }
	if err = renew(); errors.Is(err, storage.ErrBusy) {
		c.Warn(fmt.Sprintf("another coordinator has the campaign's lease, which runs out within %v if it is dead", storage.LeaseLife))
	}
	for deadline := time.Now().Add(storage.LeaseLife + 2*time.Second); errors.Is(err, storage.ErrBusy) && time.Now().Before(deadline); err = renew() {
		sleep(ctx, 100*time.Millisecond)
	}
	if err != nil {
		l.unlock()
		return nil, errors.Join(ctx.Err(), err)
	}
	return l, nil
}

func (c *campaign) lockFolder() (_ *lease, err error) {
	l := &lease{campaign: c, process: newProcess()}
	if l.unlock, err = c.Store.Coordinate(c.ID()); err != nil {
		return nil, err
	}
	if l.folder, err = c.Store.FolderName(c.ID()); err != nil {
		l.unlock()
		return nil, err
	}
	return l, nil
}

func (l *lease) entry() *messages.Coordinator {
	c := l.campaign
	s := c.board.read()
	entry := &messages.Coordinator{
		Campaign: c.Identity, Process: l.process, WorkFolder: l.folder, Seed: c.Seed, Siblings: c.siblingIDs(),
		Health: &messages.Health{
			Vms: uint32(s.VMs), Runs: uint64(s.Runs), RunsPerSecond: s.Pace, Paused: s.Paused(), StoredBytes: s.Stored, BudgetBytes: c.MaxDisk,
		},
	}
	if !s.ending {
		entry.Machine = l.machine.Load()
	}
	return entry
}

func (l *lease) renew(ctx context.Context) error { return l.campaign.Store.Claim(ctx, l.entry()) }

// release only saves the next coordinator a wait, so it may fail.
func (l *lease) release() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = l.campaign.Store.Resign(ctx, l.entry())
	l.unlock()
}

// takeOver makes the lease's holder a journal's one writer. A coordinator that has
// lost the lease and not yet noticed expects an earlier last event, and so cannot append.
func (l *lease) takeOver(ctx context.Context, journal *storage.Journal) error {
	if err := journal.Restore(ctx); err != nil {
		return err
	}
	if err := l.renew(ctx); err != nil {
		return err
	}
	return journal.Append(ctx, &messages.Event{Change: &messages.Event_TakenOver{TakenOver: l.process}})
}
