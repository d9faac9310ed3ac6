package actors

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
)

// A Rival is stock KCSAN, set to run the programs that a campaign would begin with. It has no coverage to go by.
type Rival struct {
	Machine  *vmhost.Machine
	Stock    *vmhost.Guest
	Settings vmhost.KCSAN
	Policy   corpus.Policy
	VMs      int
	Seed     uint64
	For      time.Duration // from when its VMs have booted
}

// A RivalRace is the first report on a pair of functions.
type RivalRace struct {
	analysis.KCSANReport
	After   time.Duration
	Printed string
}

// A RivalResult is what KCSAN found, the earliest first.
type RivalResult struct {
	Runs     int
	Races    []RivalRace
	Settings string
}

// Within leaves out the races that came later.
func (r RivalResult) Within(limit time.Duration) RivalResult {
	r.Races = slices.DeleteFunc(slices.Clone(r.Races), func(race RivalRace) bool { return race.After > limit })
	return r
}

type rivalry struct {
	Rival
	mutex     sync.Mutex
	began     time.Time
	evolution *corpus.Evolution
	random    *rand.Rand
	result    RivalResult
}

// Run calls report after each program.
func (r Rival) Run(ctx context.Context, report func(runs, races int)) (RivalResult, error) {
	evolution, err := corpus.NewEvolution(r.Policy)
	if err != nil {
		return RivalResult{}, err
	}
	for _, program := range corpus.Start() {
		evolution.Add(&messages.SeedAdded{Program: program})
	}
	v := &rivalry{Rival: r, evolution: evolution, random: rand.New(rand.NewPCG(r.Seed, 0)), result: RivalResult{Settings: r.Settings.String()}}
	group, ctx := errgroup.WithContext(ctx)
	for range r.VMs {
		group.Go(func() (err error) {
			for goesOn := true; goesOn && err == nil; {
				goesOn, err = v.live(ctx, report)
			}
			return err
		})
	}
	err = group.Wait()
	return v.result, err
}

// live runs one guest until the time is up or its kernel has failed.
func (v *rivalry) live(ctx context.Context, report func(runs, races int)) (goesOn bool, err error) {
	vm, err := v.Machine.StartStock(ctx, v.Stock, v.Settings)
	if err != nil {
		return false, err
	}
	defer vm.Close()
	for ready := true; ready; {
		program := v.next()
		if program == nil {
			return false, nil
		}
		instructions, err := corpus.Flatten(program)
		if err != nil {
			return false, err
		}
		var console string
		if console, ready, err = vm.Run(ctx, instructions); err != nil {
			return false, err
		}
		report(v.note(console))
	}
	return true, nil
}

// next returns nil once the time is up.
func (v *rivalry) next() *messages.Program {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.began.IsZero() {
		v.began = time.Now()
	} else if time.Since(v.began) >= v.For {
		return nil
	}
	defer v.evolution.Forget(0)
	return v.evolution.Next(v.random, 0).Program
}

// KCSAN prints this before and after each report.
var rule = strings.Repeat("=", 66) + "\n"

func (v *rivalry) note(console string) (runs, races int) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	for printed := range strings.SplitSeq(console, rule) {
		for _, report := range analysis.ParseKCSAN(printed) {
			if !slices.ContainsFunc(v.result.Races, func(r RivalRace) bool { return r.Title() == report.Title() }) {
				v.result.Races = append(v.result.Races, RivalRace{report, time.Since(v.began), rule + printed + rule})
			}
		}
	}
	v.result.Runs++
	return v.result.Runs, len(v.result.Races)
}
