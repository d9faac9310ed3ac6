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
	"github.com/fsrace/fsrace/messages"
)

func parse(text string) (*messages.Program, error) { return corpus.Parse("p", strings.NewReader(text)) }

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

func TestPruningDropsFailedCallsAndTheirUsers(t *testing.T) {
	program, _ := parse(example)
	pruned, _ := corpus.Prune(program, []int64{0, -2, 0, 0})
	if lines, _ := corpus.Format(pruned); !slices.Equal(lines, []string{`1: mkdir("d", 0755)`, `3: stat("d/a")`}) {
		t.Errorf("got %q", lines)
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

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "p: no calls",
		"\nsync()":                               "p:2: a line starts with its thread",
		"9: sync()":                              "p:1: there is no thread 9",
		"1: sink()":                              `p:1: "sink" is not a known call`,
		"1: sync()\n1: write(fd, 1)":             `p:2: "fd" is not a descriptor`,
		`1: mkdir("../d", 0)`:                    "p:1: the path of mkdir must be a relative path",
		`1: mkdir("d")`:                          "write mkdir(path, mode)",
		`1: open("a", O_WRITE, 0)`:               "O_RDWR",
		"1: sync()\n---\n1: sync()":              "p: 2 programs",
		"1: a = open(\"a\", 0, 0)\n1: munmap(a)": "p:2: the map of munmap must be a mapping",
		`1: btrfs_subvolume("d/v")`:              "must be a name in the root folder",
		strings.Repeat("1: drop_caches(\"1\")\n", 400): "p:342: a program may have 1024 calls",
		"1: sync() sync()":                    "write one call a line",
		strings.Repeat("1: sync()\n", 1025):   "p:1025: a program may have 1024 calls",
		strings.Repeat("# comment\n", 200000): "limit of 1 MiB",
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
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
