package evolve_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/messages"
)

// withSites has a single seed, so that the order of equally used seeds, which is not saved, plays no part.
// Its sites make one pair for each of some fields.
func withSites(t *testing.T, policy evolve.Policy) *fuzzer {
	seed := &messages.SeedAdded{Program: mustParse(t, example)}
	for field := range uint32(100) {
		name := fmt.Sprint("s.f", field)
		seed.Touches = append(seed.Touches,
			&messages.Touch{Call: 2, Site: &messages.SiteStat{Pc: 2 * field, Field: name, Writes: true, Marked: true}},
			&messages.Touch{Call: 3, Site: &messages.SiteStat{Pc: 2*field + 1, Field: name}})
	}
	f := newFuzzer(t, policy)
	f.Add(seed)
	return f
}

// explore makes some runs, of which a few are fruitful and some calls fail. It adds no seed.
func (f *fuzzer) explore(runs int) (requests []*messages.RunRequested) {
	for range runs {
		request := f.next()
		judged := &messages.RunJudged{
			Request: request,
			Outcome: messages.Outcome_OUTCOME_COMPLETE,
			Leads:   &messages.Leads{NewRaces: f.random.Uint32N(3) / 2},
		}
		for range request.Program.Calls {
			judged.Results = append(judged.Results, f.random.Int64N(8)-1)
		}
		if request.Survey {
			for pc := range uint32(20) {
				reversal := &messages.Reversal{Ordered: pc%2 == 0, Holds: []*messages.Hold{{Pc: pc}}}
				judged.Leads.Reversals = append(judged.Leads.Reversals, reversal)
			}
		}
		f.Learn(judged)
		requests = append(requests, request)
	}
	return requests
}

// stored returns a state as it comes back from a journal.
func stored(t *testing.T, state *messages.Evolution) *messages.Evolution {
	packed, err := proto.Marshal(state)
	if err != nil {
		t.Fatal(err)
	}
	back := &messages.Evolution{}
	if err := proto.Unmarshal(packed, back); err != nil {
		t.Fatal(err)
	}
	return back
}

func TestARestoredEvolutionMakesTheSameChoices(t *testing.T) {
	original := withSites(t, evolve.Policy{})
	restored := withSites(t, evolve.Policy{})
	for range 3 {
		original.explore(40)
		restored.Restore(stored(t, original.Save()))
	}
	saved := original.Save()
	if min(len(saved.Yields), len(saved.Loops), len(saved.Reversals), len(saved.Paired), len(saved.SeedUses)) == 0 {
		t.Fatalf("a part of the state is empty: %v", saved)
	}
	if !proto.Equal(restored.Save(), saved) {
		t.Fatal("the state changed on its way")
	}
	before := proto.CloneOf(saved)
	restored.runs = original.runs
	original.random = rand.New(rand.NewPCG(2, 0))
	restored.random = rand.New(rand.NewPCG(2, 0))
	want := original.explore(200)
	for i, got := range restored.explore(200) {
		if !proto.Equal(got, want[i]) {
			t.Fatalf("run %d is\n%v\nand should be\n%v", i, got, want[i])
		}
	}
	if !proto.Equal(saved, before) {
		t.Error("later runs changed a state that had been saved")
	}
}

func TestRestoringNothingForgetsAll(t *testing.T) {
	f := withSites(t, evolve.Policy{})
	f.explore(50)
	f.next()
	f.Restore(nil)
	if saved := f.Save(); proto.Size(saved) > 0 || f.Len() != 1 {
		t.Errorf("with %d seeds, it still knows %v", f.Len(), saved)
	}
}

func TestRestoringKeepsTheRacesThatWereNoticed(t *testing.T) {
	f := withSites(t, evolve.Policy{})
	for field := range uint32(100) {
		f.Notice(&messages.Race{First: &messages.Side{Pc: 2 * field}, Second: &messages.Side{Pc: 2*field + 1}})
	}
	f.Restore(&messages.Evolution{})
	f.explore(50)
	if paired := f.Save().Paired; len(paired) > 0 {
		t.Errorf("it paired %x", paired)
	}
}

func TestALoopInFlightGoesOnAfterARestore(t *testing.T) {
	policy := evolve.Policy{Without: strictOrder}
	original := newFuzzer(t, policy, example)
	lost := original.next()
	restored := newFuzzer(t, policy, example)
	restored.Restore(original.Save())
	if request := restored.next(); initial(request) != "rep" || !proto.Equal(request.Program, lost.Program) {
		t.Errorf("got %v", request)
	}
}

func TestUsedSeedsWaitForTheOthersAfterARestore(t *testing.T) {
	var seeds []string
	for _, name := range strings.Fields("p q r s") {
		seeds = append(seeds, strings.Repeat(`1: mkdir("seed-`+name+`", 0755)`+"\n", 8))
	}
	policy := evolve.Policy{Without: strictOrder}
	original := newFuzzer(t, policy, seeds...)
	first := original.next()
	original.Forget(first.RunId)
	restored := newFuzzer(t, policy, seeds...)
	restored.Restore(original.Save())
	both := format(t, first.Program) + format(t, restored.next().Program)
	for _, name := range strings.Fields("p q r s") {
		if n := strings.Count(both, "seed-"+name); n != 8 {
			t.Errorf("seed %s gave %d calls", name, n)
		}
	}
}

func TestAForeignStateKeepsToThePolicy(t *testing.T) {
	foreign := withSites(t, evolve.Policy{Target: corpus.Target{FS: "btrfs"}, Threads: 8})
	foreign.explore(100)
	for name, policy := range map[string]evolve.Policy{
		"threads":  {Target: corpus.Target{FS: "btrfs"}, Threads: 2},
		"calls":    {Target: corpus.Target{FS: "xfs"}, Threads: 8},
		"features": {Target: corpus.Target{FS: "btrfs"}, Threads: 8, Without: evolve.Features()},
	} {
		f := withSites(t, policy)
		f.Restore(foreign.Save())
		for range 100 {
			request := f.next()
			for _, call := range request.Program.Calls {
				if int(call.Thread) >= policy.Threads || name == "calls" && strings.HasPrefix(call.Name, "btrfs") {
					t.Fatalf("with other %s, a run has %v", name, call)
				}
			}
			request.Schedule.SkipsMount = false // which is no delay
			if name == "features" && proto.Size(request.Schedule) > 0 {
				t.Fatalf("with no delays, a run has %v", request.Schedule)
			}
		}
	}
}

func TestWhatIsDamagedIsLeftOut(t *testing.T) {
	program := mustParse(t, example)
	unknown := &messages.Program{Calls: []*messages.Call{{Name: "sink"}}}
	reversal := &messages.Reversal{Holds: []*messages.Hold{{Pc: 1}}}
	fresh := []uint32{0, 0, 0}

	f := withSites(t, evolve.Policy{})
	f.explore(30)
	state := f.Save()
	for key := range state.SeedUses {
		state.SeedUses[key] = math.MaxUint32
	}
	state.SeedUses[1] = 1
	state.Yields = map[int32]float64{1: math.NaN(), 2: math.Inf(1), 3: -1, 4: 2}
	state.Loops = []*messages.Loop{
		nil,
		{Fruitless: fresh},
		{Program: unknown, Fruitless: fresh},
		{Program: &messages.Program{Calls: []*messages.Call{nil}}, Fruitless: fresh},
		{Program: program},
		{Program: program, Fruitless: make([]uint32, 4)},
		{Program: program, Fruitless: slices.Repeat([]uint32{math.MaxUint32}, 3)},
		{Program: program, Fruitless: fresh, Promise: math.NaN()},
		{Program: program, Fruitless: fresh, Results: make([]int64, 99)},
	}
	state.Reversals = []*messages.PendingReversal{
		nil,
		{Program: program},
		{Program: unknown, Reversal: reversal},
		{Program: program, Reversal: &messages.Reversal{Holds: []*messages.Hold{nil}}},
		{Program: program, Reversal: reversal},
	}
	f.Restore(state)
	kept := f.Save()
	if len(kept.Yields) != 1 || len(kept.Loops) != 1 || len(kept.Reversals) != 1 || len(kept.SeedUses) != 1 {
		t.Errorf("it kept %v", kept)
	}
	for _, request := range f.explore(100) {
		if _, err := corpus.Flatten(request.Program); err != nil || request.Origin.Word() == "" {
			t.Fatalf("%v: %v", err, request)
		}
	}
}
