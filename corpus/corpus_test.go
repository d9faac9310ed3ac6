package corpus_test

import (
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/messages"
)

func parse(text string) (*messages.Program, error) {
	imported, err := read(text)
	if err != nil {
		return nil, err
	}
	return imported.One("p")
}

func newEvolution(t *testing.T, fs string) *evolve.Evolution {
	e, err := evolve.New(evolve.Policy{Target: corpus.Target{FS: fs}})
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func mustParse(t *testing.T, text string) *messages.Program {
	program, err := parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func format(t testing.TB, program *messages.Program) string {
	lines, err := corpus.Format(program)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(lines, "\n")
}

func matches(pattern, text string) bool { return regexp.MustCompile("^" + pattern).MatchString(text) }

// typings returns a text as different editors and people would have it.
func typings(text string) map[string]string {
	return map[string]string{
		"CRLF":     strings.ReplaceAll(text, "\n", "\r\n"),
		"BOM":      "\ufeff" + text,
		"tabs":     "\t" + strings.ReplaceAll(text, " ", "\t"),
		"comments": "# a race\n\n" + strings.ReplaceAll(text, "\n", "  # \"why\"\n\n"),
	}
}

func TestEvolvedProgramsAreValidAndSurviveText(t *testing.T) {
	e := newEvolution(t, "")
	used := map[string]bool{}
	for seed := range uint64(600) {
		request := e.Next(rand.New(rand.NewPCG(seed, 0)), seed)
		program := request.Program
		e.Add(&messages.SeedAdded{Program: program})
		e.Learn(&messages.RunJudged{
			Request: request, Outcome: messages.Outcome_OUTCOME_COMPLETE, Results: make([]int64, len(program.Calls)),
		})
		lines, err := corpus.Format(program)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if again, err := parse(strings.Join(lines, "\n")); err != nil || !proto.Equal(again, program) {
			t.Fatalf("seed %d does not survive its text (%v):\n%s", seed, err, strings.Join(lines, "\n"))
		}
		instructions, _ := corpus.Flatten(program)
		for i, in := range instructions {
			used[program.Calls[i].Name] = true
			if slices.ContainsFunc(in.After, func(awaited uint32) bool { return int(awaited) >= i }) {
				t.Fatalf("seed %d: call %d waits for a later one", seed, i)
			}
		}
	}
	if len(used) < 100 {
		t.Errorf("%d of %d calls were generated", len(used), len(corpus.Calls()))
	}
}

const example = `1: mkdir("d", 0755)
2: fd1 = open("d/a", O_RDWR|O_CREAT, 0644)
3: write(fd1, 4096)
3: stat("d/a")`

func TestCallsWaitForWhatTheyUse(t *testing.T) {
	program, _ := parse(example)
	instructions, err := corpus.Flatten(program)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range [][]uint32{nil, {0}, {1}, {1}} {
		if got := instructions[i].After; !slices.Equal(got, want) {
			t.Errorf("call %d waits for %v, and should for %v", i, got, want)
		}
	}
}

func TestOnOneThreadLeavesTheOriginal(t *testing.T) {
	program := mustParse(t, example)
	serial := corpus.OnOneThread(program)
	if want := strings.NewReplacer("2:", "1:", "3:", "1:").Replace(example); format(t, serial) != want {
		t.Errorf("got\n%s", format(t, serial))
	}
	if format(t, program) != example {
		t.Errorf("the original became\n%s", format(t, program))
	}
}

func TestMinimisingNeedsNoEssentialCall(t *testing.T) {
	for needed, want := range map[string]string{
		"":      "",
		"stat":  `3: stat("d/a")`,
		"write": "2: fd1 = open(\"d/a\", O_RDWR|O_CREAT, 0644)\n3: write(fd1, 4096)",
		"never": example,
	} {
		best := example
		empty := 0
		corpus.Minimise(mustParse(t, example), nil, func(smaller *messages.Program, _ []uint32) bool {
			text := format(t, smaller) // which fails if an argument names a call that is gone
			if text == "" {
				empty++
			}
			if !strings.Contains(text, needed) {
				return false
			}
			best = text
			return true
		})
		if best != want || empty != 1 {
			t.Errorf("for %q, the empty program was offered %d times, and the best is\n%s", needed, empty, best)
		}
	}
}

func TestTypingChangesNothing(t *testing.T) {
	want, _ := parse(example)
	for name, text := range typings(example) {
		if got, err := parse(text); err != nil || !proto.Equal(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

// Stored programs and users' files have these calls.
func TestReleasedCallsKeepTheirArguments(t *testing.T) {
	released, err := os.ReadFile("testdata/calls.txt")
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(slices.Sorted(slices.Values(corpus.Calls())), "\n") + "\n"; got != string(released) {
		t.Errorf("a new call goes into testdata/calls.txt, and none there may change:\n%s", got)
	}
}

func TestOnlyAProgramThatLooksForAgedFilesNeedsThem(t *testing.T) {
	for text, want := range map[string]bool{
		example: false, `1: stat("aged/data")`: true, `1: mkdir("aged/new", 0)`: true, `1: stat("aged-volume")`: true,
		"1: mkdir(\"aged\", 0)\n1: stat(\"aged\")": false,
	} {
		if corpus.NeedsAgeing(mustParse(t, text), "btrfs") != want {
			t.Errorf("%s: not %v", text, want)
		}
	}
}

func TestAnImageForRepairsHasTheirFolderAndProgramsLeaveItAlone(t *testing.T) {
	namesIt := func(p *messages.Program) bool { return strings.Contains(p.String(), "lost+found") }
	if !namesIt(corpus.Preparation("xfs", messages.ExtraRepair)) || namesIt(corpus.Ageing("xfs")) {
		t.Error("the wrong image has the folder")
	}
	target, random := corpus.Target{FS: "xfs", Ageing: corpus.Ageing("xfs", messages.ExtraRepair)}, rand.New(rand.NewPCG(1, 0))
	for range 100 {
		if program, err := target.Generate(random, 30); err != nil || namesIt(program) {
			t.Fatalf("got %v, %v", program, err)
		}
	}
}

func TestOneRefusesSeveralPrograms(t *testing.T) {
	if _, err := parse("1: sync()\n---\n1: sync()"); err == nil || !strings.Contains(err.Error(), "p: 2 programs") {
		t.Errorf("got %v", err)
	}
}

func TestTmpfsIsFilledOnlyOnRequest(t *testing.T) {
	fills := func(target corpus.Target) bool {
		names, _ := target.Offered()
		return slices.Contains(names, "fill_disk")
	}
	asked := corpus.Target{FS: "tmpfs", Calls: []string{"fill_disk"}}
	if fills(corpus.Target{FS: "tmpfs"}) || !fills(asked) || !fills(corpus.Target{FS: "ext4"}) {
		t.Error("fill_disk is offered for the wrong targets")
	}
}
