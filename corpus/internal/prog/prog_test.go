package prog_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/corpus/internal/text"
)

func parse(t *testing.T, lines string) prog.Prog {
	programs, err := text.Parse("test", strings.Split(lines, "\n"))
	if err != nil {
		t.Fatal(err)
	}
	return programs[0]
}

func show(p prog.Prog) string { return strings.Join(text.Format(p), "\n") }

// forAll gives a law seeded generators, for each file system with calls of its own.
func forAll(t *testing.T, law func(t *testing.T, g prog.Generator)) {
	ageing := parse(t, `
		1: mkdir("aged", 0)
		1: open("aged/data", O_CREAT, 0)
		1: mkdir("aged/few", 0)`)
	image := prog.EmptyTree.After(ageing).Aged()
	for seed := range uint64(160) {
		target := &prog.Target{
			FS:       []string{"ext4", "btrfs", "xfs", "f2fs"}[seed%4],
			Remounts: []string{"discard"},
			Image:    image,
		}
		target.Calls = slices.DeleteFunc(slices.Clone(spec.Syscalls), func(s *spec.Syscall) bool {
			return !s.Suits(target.FS)
		})
		law(t, prog.Generator{Rand: rand.New(rand.NewPCG(seed, 0)), Target: target, Threads: 2 + int(seed%7)})
		if t.Failed() {
			t.Fatal("with the seed", seed)
		}
	}
}

// valid holds a program to all that its text and its message are held to, and more:
// each descriptor comes from an earlier call of this very program, of the right kind.
func valid(t *testing.T, g prog.Generator, after string, p prog.Prog) {
	t.Helper()
	for i, call := range p {
		err := call.Check()
		if err != nil || call.Thread >= g.Threads || !call.Syscall.Suits(g.FS) || slices.Index(p, call) != i {
			t.Errorf("after %s, call %d is wrong (%v):\n%s", after, i+1, err, show(p))
		}
		for _, arg := range call.Args {
			if arg.Kind == spec.Descriptor &&
				(!slices.Contains(p[:i], arg.From) || arg.From.Syscall.Returns&arg.Object == 0) {
				t.Errorf("after %s, call %d has a descriptor from nowhere:\n%s", after, i+1, show(p))
			}
		}
	}
	for i, in := range p.Flatten() {
		if slices.ContainsFunc(in.After, func(awaited uint32) bool { return int(awaited) >= i }) || len(in.After) > 4 {
			t.Errorf("after %s, call %d waits for %v", after, i+1, in.After)
		}
	}
}

func results(g prog.Generator, p prog.Prog) (all []int64) {
	for range p {
		all = append(all, g.Int64N(5)-1)
	}
	return all
}

func TestEveryOperationLeavesAValidProgram(t *testing.T) {
	forAll(t, func(t *testing.T, g prog.Generator) {
		p := g.Generate(12)
		valid(t, g, "generate", p)
		for _, op := range []struct {
			name string
			do   func(prog.Prog) prog.Prog
		}{
			{"mutate", g.Mutate}, {"add", g.Add}, {"delete", g.Delete}, {"shuffle", g.Shuffle},
			{"clone", prog.Prog.Clone},
			{"merge", func(p prog.Prog) prog.Prog { return g.Merge(p, g.Generate(3)) }},
			{"meet", func(p prog.Prog) prog.Prog { return g.Meet(p, g.IntN(len(p)), g.Generate(3), g.IntN(3)) }},
			{"prune", func(p prog.Prog) prog.Prog { return p.Prune(results(g, p)) }},
		} {
			for range 3 {
				p = op.do(p)
				valid(t, g, op.name, p)
			}
		}
	})
}

func TestAMergeKeepsBothOrders(t *testing.T) {
	interleaved := false
	forAll(t, func(t *testing.T, g prog.Generator) {
		a := g.Generate(8)
		b := g.Generate(5)
		before := show(a) + show(b)
		merged := g.Merge(a, b)
		of := func(p prog.Prog) prog.Prog {
			return merged.Keep(func(c *prog.Call) bool { return slices.Contains(p, c) })
		}
		// The text has each call's thread, so the thread lists are as they were too.
		if len(merged) != len(a)+len(b) || !slices.Equal(of(a), a) || !slices.Equal(of(b), b) ||
			show(of(a))+show(of(b)) != before {
			t.Errorf("%s\n\nand\n%s\n\ngave\n%s", show(a), show(b), show(merged))
		}
		if !slices.Equal(merged, slices.Concat(a, b)) && !slices.Equal(merged, slices.Concat(b, a)) {
			interleaved = true
		}
	})
	if !interleaved {
		t.Error("no merge interleaved")
	}
}

func TestAShuffleKeepsTheMainList(t *testing.T) {
	moved := false
	forAll(t, func(t *testing.T, g prog.Generator) {
		p := g.Generate(10)
		order := slices.Clone(p)
		before := show(p)
		if !slices.Equal(g.Shuffle(p), order) {
			t.Error("the main list changed")
		}
		moved = moved || show(p) != before
	})
	if !moved {
		t.Error("no call changed its thread")
	}
}

func TestPrimitivesStandAloneAndLoseNoWorthyCall(t *testing.T) {
	forAll(t, func(t *testing.T, g prog.Generator) {
		p := g.Generate(40)
		worth := map[*prog.Call]int{}
		for _, call := range p {
			worth[call] = g.IntN(3)
		}
		for _, primitive := range p.Split(func(c *prog.Call) int { return worth[c] }) {
			valid(t, g, "split", primitive)
			if !primitive.IsSmall() || !slices.Equal(primitive, p.Keep(func(c *prog.Call) bool {
				return slices.Contains(primitive, c)
			})) {
				t.Errorf("this is too long, or out of order:\n%s", show(primitive))
			}
			for _, call := range primitive {
				worth[call] = 0
			}
		}
		if slices.ContainsFunc(p, func(c *prog.Call) bool { return worth[c] > 0 }) {
			t.Errorf("a call is in no primitive of\n%s", show(p))
		}
	})
}

func TestASplitGoesByFiles(t *testing.T) {
	p := parse(t, `1: mkdir("d", 0755)
2: b = open("b", O_RDWR|O_CREAT, 0644)
1: a = open("d/a", O_RDWR|O_CREAT, 0644)
3: stat("b")
2: write(a, 1)
3: sync()`)
	var got []string
	for _, primitive := range p.Split(func(*prog.Call) int { return 1 }) {
		got = append(got, show(primitive))
	}
	want := []string{show(prog.Prog{p[0], p[2], p[4], p[5]}), show(prog.Prog{p[1], p[3]})}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAChangedPathCarriesOver(t *testing.T) {
	changed := false
	forAll(t, func(t *testing.T, g prog.Generator) {
		p := parse(t, "1: mkdir(\"q\", 0755)\n2: stat(\"q/inside\")")
		made := p[0]
		used := p[1]
		g.Mutate(p)
		if made.Path() != "q" {
			changed = true
			if used.Path() != made.Path()+"/inside" {
				t.Error(show(p))
			}
		}
	})
	if !changed {
		t.Error("the path never changed")
	}
}

func TestADeletedCallsUsersTakeAnotherDescriptor(t *testing.T) {
	repaired := false
	forAll(t, func(t *testing.T, g prog.Generator) {
		p := parse(t, "1: a = open(\"a\", O_CREAT, 0)\n1: b = open(\"b\", O_CREAT, 0)\n2: fsync(b)")
		a := p[0]
		b := p[1]
		user := p[2]
		p = g.Delete(p)
		if !slices.Contains(p, b) {
			repaired = true
			if !slices.Contains(p, user) || user.Args[0].From != a {
				t.Error(show(p))
			}
		}
	})
	if !repaired {
		t.Error("the open was never deleted")
	}
}

func TestTwoCallsMeetOnOneFile(t *testing.T) {
	forAll(t, func(t *testing.T, g prog.Generator) {
		a := parse(t, "1: a = open(\"a\", O_CREAT, 0)\n1: write(a, 1)")
		b := parse(t, "1: b = open(\"b\", O_CREAT, 0)\n1: fstat(b)\n1: close(b)")
		write := a[1]
		fstat := b[1]
		p := g.Meet(a, 1, b, 1)
		if slices.Index(p, fstat) != slices.Index(p, write)+1 || write.Thread == fstat.Thread ||
			write.Path() != fstat.Path() {
			t.Error(show(p))
		}
	})
}

func TestThreadsShareTheirFiles(t *testing.T) {
	calls := 0
	meeting := 0
	forAll(t, func(_ *testing.T, g prog.Generator) {
		p := g.Generate(20)
		for _, call := range p {
			calls++
			if slices.ContainsFunc(p, func(c *prog.Call) bool {
				return c.Thread != call.Thread && c.Path() == call.Path() && c.Path() != ""
			}) {
				meeting++
			}
		}
	})
	if meeting < calls*2/3 {
		t.Errorf("only %d of %d calls work on a path that another thread does", meeting, calls)
	}
}

func TestACallOnTwoPathsHasTwo(t *testing.T) {
	forAll(t, func(t *testing.T, g prog.Generator) {
		p := g.Scout(nil, []*spec.Syscall{spec.Find("exchange")})
		exchange := p[slices.IndexFunc(p, func(c *prog.Call) bool { return c.Syscall.Name == "exchange" })]
		if exchange.Args[0].Text == exchange.Args[1].Text {
			t.Errorf("got\n%s", show(p))
		}
	})
}
