package evolve_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/messages"
)

const example = `1: mkdir("d", 0755)
2: fd1 = open("d/a", O_RDWR|O_CREAT, 0644)
3: write(fd1, 4096)
3: stat("d/a")`

func mustParse(t *testing.T, text string) *messages.Program {
	imported, err := corpus.Import("p", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return imported.Programs[0]
}

func format(t *testing.T, program *messages.Program) string {
	lines, err := corpus.Format(program)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(lines, "\n")
}

// A fuzzer is an Evolution around a guest in which every call succeeds.
type fuzzer struct {
	*evolve.Evolution
	random *rand.Rand
	runs   uint64
}

func newFuzzer(t *testing.T, policy evolve.Policy, seeds ...string) *fuzzer {
	e, err := evolve.New(policy)
	if err != nil {
		t.Fatal(err)
	}
	for _, seed := range seeds {
		e.Add(&messages.SeedAdded{Program: mustParse(t, seed)})
	}
	return &fuzzer{Evolution: e, random: rand.New(rand.NewPCG(1, 0))}
}

func (f *fuzzer) next() *messages.RunRequested {
	f.runs++
	return f.Next(f.random, f.runs)
}

func (f *fuzzer) judge(request *messages.RunRequested, branches, aliases uint32, reversals ...*messages.Reversal) {
	seeds, _ := f.Learn(&messages.RunJudged{
		Request:     request,
		Outcome:     messages.Outcome_OUTCOME_COMPLETE,
		Results:     make([]int64, len(request.Program.Calls)),
		NewBranches: branches,
		NewAliases:  aliases,
		Leads: &messages.Leads{
			Credits:   []*messages.Credit{{Call: 3, Branches: branches, Aliases: aliases}},
			Reversals: reversals,
		},
	})
	for _, seed := range seeds {
		f.Add(seed)
	}
}

var strictOrder = []evolve.Feature{evolve.Bandit}

func initial(request *messages.RunRequested) string { return request.Origin.Word()[:3] }

func TestTheLoopsNestAndGiveUp(t *testing.T) {
	policy := evolve.Policy{Limits: evolve.Limits{Repeat: 2, Modify: 2, Extend: 2}, Without: strictOrder}
	for fruitful, want := range map[int]string{
		0: "mer rep mod rep ext rep mod rep mer",
		// The fourth run saves the tries of all three loops that it is in.
		4: "mer rep mod rep rep rep mod rep mod rep ext rep mod rep ext rep mod rep mer",
	} {
		f := newFuzzer(t, policy, example)
		var got []string
		var last *messages.RunRequested
		for run := 1; run <= len(strings.Fields(want)); run++ {
			request := f.next()
			got = append(got, initial(request))
			repeats := proto.Equal(request.Program, last.GetProgram()) && !proto.Equal(request.Schedule, last.Schedule)
			if initial(request) == "rep" && !repeats {
				t.Errorf("run %d is not the same program under new delays", run)
			}
			last = request
			if run == fruitful {
				f.judge(request, 0, 1)
			} else {
				f.judge(request, 0, 0)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("with fruit in run %d: %v", fruitful, got)
		}
	}
}

func TestAnyNumberOfRunsAreInFlight(t *testing.T) {
	for _, without := range [][]evolve.Feature{nil, {"bandit"}} {
		f := newFuzzer(t, evolve.Policy{Without: without})
		programs := map[string]bool{}
		for range 200 {
			programs[format(t, f.next().Program)] = true
		}
		if len(programs) != 200 {
			t.Errorf("without %v, 200 runs have %d programs", without, len(programs))
		}
	}
}

func TestTheFirstRunAndOneInEightMakeTheirOwnMount(t *testing.T) {
	f := newFuzzer(t, evolve.Policy{})
	for run := range 17 {
		if skips := f.next().Schedule.SkipsMount; skips != (run%8 > 0) {
			t.Errorf("run %d has skips_mount %v", run, skips)
		}
	}
}

func TestTheLeastUsedSeedsAreMerged(t *testing.T) {
	var seeds []string
	for _, name := range strings.Fields("p q r s t u") {
		seeds = append(seeds, strings.Repeat(`1: mkdir("seed-`+name+`", 0755)`+"\n", 8))
	}
	f := newFuzzer(t, evolve.Policy{Without: []evolve.Feature{"bandit"}}, seeds...)
	for round := range 4 {
		all := format(t, f.next().Program) + format(t, f.next().Program) + format(t, f.next().Program)
		for _, name := range strings.Fields("p q r s t u") {
			if n := strings.Count(all, "seed-"+name); n != 8 {
				t.Fatalf("in round %d, seed %s gave %d calls", round, name, n)
			}
		}
	}
}

func TestRunsGoToTheMovesThatPay(t *testing.T) {
	for _, paying := range []string{"gen", "mod", "ext"} {
		f := newFuzzer(t, evolve.Policy{}, example)
		made := map[string]int{}
		for range 300 {
			request := f.next()
			made[initial(request)]++
			if initial(request) == paying {
				f.judge(request, 10, 0)
			} else {
				f.judge(request, 0, 0)
			}
		}
		if made[paying] < 180 || len(made) < 5 {
			t.Errorf("when only %s pays: %v", paying, made)
		}
	}
}

func TestAblationsLeaveTheirPartOut(t *testing.T) {
	reversal := func(run uint64) *messages.Reversal {
		return &messages.Reversal{First: uint32(run), Holds: []*messages.Hold{{Pc: 1}}}
	}
	for _, without := range []evolve.Feature{"", "alias", "delays", "merging", "directed"} {
		policy := evolve.Policy{Without: []evolve.Feature{without}}
		var seeds []string
		for mode := range 8 {
			seeds = append(seeds, fmt.Sprintf(`1: mkdir("one", %d)`, mode), fmt.Sprintf(`1: mkdir("other", %d)`, mode))
		}
		f := newFuzzer(t, policy, seeds...)
		before := f.Len()
		saw := map[evolve.Feature]bool{}
		for range 60 {
			request := f.next()
			text := format(t, request.Program)
			saw["delays"] = saw["delays"] || request.Schedule.MeanGap > 0
			saw["directed"] = saw["directed"] || len(request.Schedule.Holds) > 0
			saw["merging"] = saw["merging"] || strings.Contains(text, `"one"`) && strings.Contains(text, `"other"`)
			if request.Survey {
				f.judge(request, 0, 1, reversal(request.RunId))
			} else {
				f.judge(request, 0, 1)
			}
		}
		saw["alias"] = f.Len() > before
		for feature, seen := range saw {
			if want := feature != without && (feature != "directed" || without != "delays"); seen != want {
				t.Errorf("without %q, %s: %v", without, feature, seen)
			}
		}
	}
}

func TestSeedsThatTouchAFieldArePairedUnlessALockPartsThem(t *testing.T) {
	f := newFuzzer(t, evolve.Policy{})
	for pc, c := range []struct {
		call   string
		writes bool
		locks  []string
	}{
		{"write(fd, 1)", true, []string{"l"}},
		{"fstat(fd)", false, nil},
		{"fsync(fd)", false, []string{"l" + messages.SharedSuffix}},
	} {
		site := &messages.SiteStat{Pc: uint32(pc), Field: "s.f", Writes: c.writes, Locks: c.locks}
		seed := mustParse(t, "1: fd = open(\"a\", O_CREAT, 0)\n1: "+c.call)
		f.Add(&messages.SeedAdded{Program: seed}) // as a shipped one, which comes with no touches
		f.Add(&messages.SeedAdded{Program: seed, Touches: []*messages.Touch{{Call: 1, Site: site}}})
	}
	var aims [][2]uint32
	for range 40 {
		request := f.next()
		for _, hold := range request.Schedule.Holds {
			aims = append(aims, [2]uint32{hold.Pc, hold.Partner})
			if !strings.Contains(format(t, request.Program), "fstat") || request.Goal != messages.Goal_GOAL_EXPLORE {
				t.Errorf("a run to %s with\n%s", request.Purpose(), format(t, request.Program))
			}
		}
	}
	if !slices.Equal(aims, [][2]uint32{{0, 1}, {1, 0}}) {
		t.Errorf("the holds were %v", aims)
	}
}

func TestSeedsLoseTheCallsOfAnotherFileSystem(t *testing.T) {
	seed := "1: btrfs_subvolume(\"v\")\n1: mkdir(\"kept\", 0)"
	f := newFuzzer(t, evolve.Policy{Target: corpus.Target{FS: "xfs"}, Without: strictOrder}, seed)
	text := format(t, f.next().Program)
	if strings.Contains(text, "btrfs") || !strings.Contains(text, "kept") {
		t.Error(text)
	}
}
