package bench

import (
	"context"
	"fmt"
	"strconv"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
	"github.com/fsrace/fsrace/vmhost/xfstests"
)

// More seeds than a day has time for.
const stressSeeds = 100_000

// stress has the stock kernel run fsstress and fsx by turns, each on a fresh image that fsck then checks.
func (b *bugBench) stress(ctx context.Context, bug Bug) (*Hunt, error) {
	b.Env.Progress.Note("fsstress, fsx and fsck look for " + bug.ID)
	tree, err := xfstests.Open(b.Xfstests, bug.FS)
	if err != nil {
		return nil, jobs.BadInput(err)
	}
	options := b.optionsFor(bug, b.kernelWith())
	options.Workload = new(tree.Stress())
	var programs []*messages.Program
	for i := range uint64(stressSeeds) {
		programs = append(programs, corpus.Harness(strconv.FormatUint(options.Seed%1000*stressSeeds+i, 10)))
	}
	return b.huntInStock(ctx, bug, options, programs, func(vm *vmhost.StockVM) stockVM { return stressVM{vm} })
}

// A stressVM adds to the kernel's console what fsx and fsck have to say.
type stressVM struct{ *vmhost.StockVM }

func (v stressVM) Run(ctx context.Context, program []*messages.Instruction) (console string, ready bool, err error) {
	if console, ready, err = v.StockVM.Run(ctx, program); !ready || err != nil {
		return console, ready, err
	}
	console += "\n" + v.Output()
	fsck, err := v.Check(ctx)
	if fsck.GetComplaint() != "" {
		console += fmt.Sprintf("\nfsrace: fsck objects\n%s", fsck.Complaint)
	}
	return console, ready, err
}
