package vmhost

import (
	"context"
	"fmt"
	"os"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost/internal/qemu"
	"github.com/fsrace/fsrace/vmhost/internal/vm"
)

// KCSAN is how a stock kernel is run.
type KCSAN struct {
	SkipWatch, DelayUS int  // its parameters skip_watch and udelay_task
	Parallel           bool // each of QEMU's processors has a thread, and time is the host's
}

// KCSANSettings lists those that are worth trying, first the one that mostly wins. The kernel's own are 4000 and 80.
func KCSANSettings() []KCSAN {
	return []KCSAN{
		{100, 4, false}, {50, 4, false}, {200, 4, false}, {1000, 10, false}, {4000, 80, false}, {4000, 80, true},
	}
}

func (k KCSAN) String() string {
	mode := map[bool]string{false: "one thread", true: "parallel"}[k.Parallel]
	return fmt.Sprintf("skip_watch %d, delay %d us, %s", k.SkipWatch, k.DelayUS, mode)
}

// A StockVM runs programs under KCSAN, one after another and each on a fresh image, with no reset between them.
type StockVM struct {
	machine *Machine
	vm      *vm.Stock
}

// StartStock boots a guest that was built with the option Stock. It gets the machine's image and workload.
func (m *Machine) StartStock(ctx context.Context, stock *Guest, k KCSAN) (_ *StockVM, err error) {
	config := qemu.Config{
		Large: m.snapshot.Large, Parallel: k.Parallel, Kernel: stock.file(kernelPart), Initrd: stock.file(initrdPart),
		// A report counts as a warning, which must not end the guest. KCSAN divides by a quarter of each delay.
		Parameters: fmt.Sprintf("panic_on_warn=0 kcsan.skip_watch=%d kcsan.udelay_task=%d kcsan.udelay_interrupt=%d",
			k.SkipWatch, k.DelayUS, max(k.DelayUS/4, 4)),
	}
	if config.Large {
		config.Initrd, err = stock.initrdWith(m.fs.Workload)
		if err != nil {
			return nil, err
		}
		defer os.Remove(config.Initrd)
	}
	booted, err := vm.BootStock(ctx, config, bootLimit)
	if err != nil {
		return nil, err
	}
	return &StockVM{m, booted}, nil
}

// Run returns what the kernel printed during a program. Unless it is ready for another, close the VM.
func (v *StockVM) Run(ctx context.Context, program []*messages.Instruction) (console string, ready bool, err error) {
	return v.vm.Run(ctx, v.machine.job(vm.Job{Instructions: program}))
}

// Close ends the VM.
func (v *StockVM) Close() { v.vm.Close() }
