package corpus_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
)

func parse(text string) (*messages.Program, error) { return corpus.Parse("p", strings.NewReader(text)) }

func TestEvolvedProgramsAreValidAndSurviveText(t *testing.T) {
	var c corpus.Corpus
	used := map[string]bool{}
	for seed := range uint64(600) {
		program := c.Next(rand.New(rand.NewPCG(seed, 0)))
		c.Add(program)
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
	if len(used) != len(corpus.Calls()) || len(used) < 25 {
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

func TestPruningDropsFailedCallsAndTheirUsers(t *testing.T) {
	program, _ := parse(example)
	pruned, _ := corpus.Prune(program, []int64{0, -2, 0, 0})
	if lines, _ := corpus.Format(pruned); !slices.Equal(lines, []string{`1: mkdir("d", 0755)`, `3: stat("d/a")`}) {
		t.Errorf("got %q", lines)
	}
}

func TestTypingChangesNothing(t *testing.T) {
	want, _ := parse(example)
	for name, text := range map[string]string{
		"CRLF":     strings.ReplaceAll(example, "\n", "\r\n"),
		"BOM":      "\ufeff" + example,
		"tabs":     strings.ReplaceAll(example, " ", "\t"),
		"comments": "# a race\n\n" + strings.ReplaceAll(example, "\n", "  # \"why\"\n\n"),
	} {
		if got, err := parse(text); err != nil || !proto.Equal(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "p: no calls",
		"\nsync()":                            "p:2: a line starts with its thread",
		"9: sync()":                           "p:1: there is no thread 9",
		"1: sink()":                           `p:1: "sink" is not a known call`,
		"1: sync()\n1: write(fd, 1)":          `p:2: "fd" is not a descriptor`,
		`1: mkdir("../d", 0)`:                 "p:1: the path of mkdir must be a relative path",
		`1: mkdir("d")`:                       "write mkdir(path, mode)",
		`1: open("a", O_WRITE, 0)`:            "O_RDWR",
		"1: sync() sync()":                    "write one call a line",
		strings.Repeat("1: sync()\n", 1025):   "p:1025: a program may have 1024 calls",
		strings.Repeat("# comment\n", 200000): "limit of 1 MiB",
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
}
