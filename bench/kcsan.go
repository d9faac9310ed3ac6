package bench

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fsrace/fsrace/analysis/kcsan"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
)

// stockKCSAN is the kernel's own detector, set to run the programs that a campaign would begin with.
// It has no coverage to go by.
type stockKCSAN struct {
	machine  *vmhost.Machine
	guest    *vmhost.Guest
	settings vmhost.KCSAN
	policy   evolve.Policy
	vms      int
}

// A kcsanRace is the first report on a pair of functions.
type kcsanRace struct {
	kcsan.Report
	after   time.Duration
	printed string
}

// A kcsanResult is what KCSAN found, the earliest first.
type kcsanResult struct {
	runs     int
	races    []kcsanRace
	settings string
}

// within leaves out the races that came later.
func (r kcsanResult) within(limit time.Duration) kcsanResult {
	r.races = slices.DeleteFunc(slices.Clone(r.races), func(race kcsanRace) bool { return race.after > limit })
	return r
}

// A kcsanCampaign is what the VMs of one run of KCSAN share.
type kcsanCampaign struct {
	stockKCSAN
	length time.Duration // from when its VMs have booted
	report func(kcsanResult)

	mutex     sync.Mutex
	began     time.Time
	evolution *evolve.Evolution
	random    *rand.Rand
	result    kcsanResult
}

// run calls report after each program.
func (k stockKCSAN) run(
	ctx context.Context, seed uint64, length time.Duration, report func(kcsanResult),
) (kcsanResult, error) {
	evolution, err := evolve.New(k.policy)
	if err != nil {
		return kcsanResult{}, err
	}
	for _, program := range corpus.Start() {
		evolution.Add(&messages.SeedAdded{Program: program})
	}
	c := &kcsanCampaign{
		stockKCSAN: k, length: length, report: report, evolution: evolution, random: rand.New(rand.NewPCG(seed, 0)),
		result: kcsanResult{settings: k.settings.String()},
	}
	group, ctx := errgroup.WithContext(ctx)
	for range k.vms {
		group.Go(func() error {
			for {
				if goesOn, err := c.runGuest(ctx); !goesOn {
					return err
				}
			}
		})
	}
	err = group.Wait()
	return c.result, err
}

// runGuest runs one until the time is up or its kernel has failed.
func (c *kcsanCampaign) runGuest(ctx context.Context) (goesOn bool, err error) {
	vm, err := c.machine.StartStock(ctx, c.guest, c.settings)
	if err != nil {
		return false, err
	}
	defer vm.Close()
	for program := c.next(); program != nil; program = c.next() {
		instructions, err := corpus.Flatten(program)
		if err != nil {
			return false, err
		}
		console, ready, err := vm.Run(ctx, instructions)
		if err != nil {
			return false, err
		}
		c.note(console)
		if !ready {
			return true, nil
		}
	}
	return false, nil
}

// next returns nil once the time is up.
func (c *kcsanCampaign) next() *messages.Program {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.began.IsZero() {
		c.began = time.Now()
	} else if time.Since(c.began) >= c.length {
		return nil
	}
	defer c.evolution.Forget(0)
	return c.evolution.Next(c.random, 0).Program
}

// KCSAN prints this before and after each report.
var rule = strings.Repeat("=", 66) + "\n"

func (c *kcsanCampaign) note(console string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for printed := range strings.SplitSeq(console, rule) {
		for _, report := range kcsan.Parse(strings.Split(printed, "\n")) {
			if !slices.ContainsFunc(c.result.races, func(r kcsanRace) bool { return r.Title() == report.Title() }) {
				c.result.races = append(c.result.races, kcsanRace{report, time.Since(c.began), rule + printed + rule})
			}
		}
	}
	c.result.runs++
	c.report(c.result)
}
