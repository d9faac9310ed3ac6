// Package qemu starts and steers one QEMU process.
package qemu

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

// Binary is the emulator's name on PATH.
const Binary = "qemu-system-x86_64"

// PowerOn is the time by a guest's clock as it boots.
var PowerOn = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

const consoleSize = 64 << 10

// A Config describes the machine. Its files reach QEMU as descriptors, so they
// need no names, and nothing is left behind when we are killed.
type Config struct {
	Large              bool   // for a workload
	Parallel           bool   // each emulated processor has a thread, so that runs do not repeat
	Parameters         string // more for the kernel
	RAM, Shared, State *os.File

	// Kernel and Initrd are left out of a machine that only loads states, or
	// QEMU would write them over its memory at every load.
	Kernel, Initrd string
}

// RAMSize is the guest's memory. A reset compares all that was ever written, so programs get little.
func (c Config) RAMSize() int {
	if c.Large {
		return 1 << 30
	}
	return 128 << 20
}

// Recipe is everything about the machine that a saved state depends on.
func (c Config) Recipe() []string { return append(c.machine(), c.commandLine()) }

func (c Config) machine() []string {
	args := []string{
		"-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
		"-machine", "pc,memory-backend=ram,suppress-vmdesc=on,smm=off,vmport=off,i8042=off", "-cpu", "qemu64", "-smp", "4",
		"-m", fmt.Sprint(c.RAMSize() >> 20),
		"-chardev", "socket,id=qmp,fd=3", "-qmp", "chardev:qmp",
		"-object", fmt.Sprintf("memory-backend-file,id=ram,share=on,size=%d,mem-path=/proc/self/fd/4", c.RAMSize()),
		"-object", fmt.Sprintf("memory-backend-file,id=shared,share=on,size=%d,mem-path=/proc/self/fd/5", shm.Size),
		"-device", "ivshmem-plain,id=ivshmem,memdev=shared,master=on",
		"-drive", "if=none,format=qcow2,cache=unsafe,file.locking=off,file.filename=/proc/self/fd/6",
		"-chardev", fmt.Sprintf("ringbuf,id=console,size=%d", consoleSize), "-serial", "chardev:console",
		"-device", "pvpanic", "-action", "panic=pause,shutdown=pause",
		"-rtc", "clock=vm,base=" + PowerOn.Format(time.DateOnly),
		// This aid for old Windows guests looks for its ROM in memory as a state loads,
		// which is before we restore the memory.
		"-global", "apic-common.vapic=off",
	}
	if c.Parallel {
		return append(args, "-accel", "tcg,thread=multi,tb-size=192")
	}
	// With all processors on one thread and time counted in instructions, a
	// run repeats exactly, and an idle guest's clock jumps ahead.
	return append(args, "-accel", "tcg,thread=single,tb-size=384", "-icount", "shift=0,sleep=off")
}

func (c Config) commandLine() string {
	// An NMI reaches only the first processor, so a panic prints the stacks of the others too.
	line := "console=ttyS0 loglevel=5 nokaslr oops=panic panic_on_warn=1 unknown_nmi_panic panic_print=64"
	// A panic that comes before the runtime can report it reboots, at which QEMU pauses.
	line += " panic=-1"
	// The first are benchmarks, and the second would wake a thread twice in each second of a hold.
	line += " initcall_blacklist=raid6_select_algo,calibrate_xor_blocks sysctl.vm.compaction_proactiveness=0"
	if c.Large {
		// Without the first, the workload's own files would be on tmpfs, which is under test.
		// Without the second, QEMU would translate the libraries anew for each process.
		line += " rootfstype=ramfs norandmaps"
	}
	line = strings.TrimSpace(line + " " + c.Parameters)
	if c.Parallel {
		return line
	}
	// The emulated clocks are known, and calibrating them would quadruple the boot.
	return line + " fsrace_emulated no_timer_check tsc=reliable tsc_early_khz=1000000 lpj=4000000"
}

// A Process is a running QEMU. One goroutine at a time may use it.
type Process struct {
	cmd     *exec.Cmd
	stderr  bytes.Buffer
	qmp     net.Conn
	replies chan reply
	stopped chan struct{}
	exited  chan struct{}
}

// Start starts QEMU with its guest paused.
func Start(c Config) (*Process, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	args := append(c.machine(), "-S")
	if c.Kernel != "" {
		args = append(args, "-kernel", c.Kernel, "-initrd", c.Initrd, "-append", c.commandLine())
	}
	p := &Process{
		cmd: exec.Command(Binary, args...), qmp: ours,
		replies: make(chan reply, 1), stopped: make(chan struct{}, 1), exited: make(chan struct{}),
	}
	p.cmd.ExtraFiles = []*os.File{theirs, c.RAM, c.Shared, c.State}
	p.cmd.Stderr = &p.stderr
	if err := p.spawn(); err != nil {
		ours.Close()
		return nil, fmt.Errorf("cannot start QEMU: %w", err)
	}
	go p.listen(ours)
	if err := p.negotiate(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Process) negotiate() error {
	if err := p.do("qmp_capabilities"); err != nil {
		return err
	}
	return p.ignoreSharedMemory()
}

// spawn has the kernel kill QEMU when we die, even by SIGKILL. That signal is
// tied to the thread that forked, so the thread is kept until QEMU has ended.
// QEMU gets a process group of its own, so that Ctrl-C reaches only us.
func (p *Process) spawn() error {
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, since QEMU gets its policy from this thread
		// QEMU's threads wake each other at each of the guest's timers. Under this policy the woken one waits its turn.
		if policy, err := unix.SchedGetAttr(0, 0); err == nil && policy.Policy == unix.SCHED_NORMAL {
			policy.Policy = unix.SCHED_BATCH
			_ = unix.SchedSetAttr(0, policy, 0) // it only saves time
		}
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // exitError reports how it ended
			close(p.exited)
		}
	}()
	return <-started
}

// ProcessorTime is how much QEMU has used, or 0 if it has ended.
func (p *Process) ProcessorTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^p.cmd.Process.Pid<<3|2), &used) // the clock that clock_getcpuclockid(3) gives
	return time.Duration(used.Nano())
}

// Freeze keeps QEMU from running at all. A pause by QMP could change which processor goes next.
func (p *Process) Freeze() { _ = p.cmd.Process.Signal(syscall.SIGSTOP) } // its end is reported by the next command

// Thaw undoes Freeze.
func (p *Process) Thaw() { _ = p.cmd.Process.Signal(syscall.SIGCONT) }

// Close kills QEMU and waits for it.
func (p *Process) Close() {
	_ = p.cmd.Process.Kill() // fails only if it has ended
	<-p.exited
	p.qmp.Close()
}

func (p *Process) exitError() error {
	return fmt.Errorf("QEMU ended (%v) %s", p.cmd.ProcessState, strings.TrimSpace(p.stderr.String()))
}

func socketPair() (net.Conn, *os.File, error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	ours := os.NewFile(uintptr(fds[0]), "qmp")
	theirs := os.NewFile(uintptr(fds[1]), "qmp")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		theirs.Close()
	}
	return conn, theirs, err
}
