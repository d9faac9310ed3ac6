package corpus

import (
	"embed"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/text"
	"github.com/fsrace/fsrace/messages"
)

// A Target is the file system that programs are made for.
type Target struct {
	FS           string
	Remounts     []string // mount options that programs may switch to
	Extras       []string
	HasMoreDisks bool
	Ageing       *messages.Program // what has been run on the image
	Calls        []string          // if any, only these and what they need
	Favoured     []string          // system calls, as the kernel names them, that programs are to have often
}

// Check reports whether programs can be made for the target.
func (t Target) Check() error {
	_, err := t.resolve()
	return err
}

// Offered names the calls that programs for the target are made of.
func (t Target) Offered() (names []string, err error) {
	target, err := t.resolve()
	if err != nil {
		return nil, err
	}
	for _, s := range target.Calls {
		names = append(names, s.Name)
	}
	return names, nil
}

// Generate returns a new program on one thread. It has at least the given number of calls, or else as many as fit.
func (t Target) Generate(random *rand.Rand, calls int) (*messages.Program, error) {
	target, err := t.resolve()
	if err != nil {
		return nil, err
	}
	p := prog.Generator{Rand: random, Target: target, Threads: 1}.Generate(calls)
	var size prog.Size
	for i, call := range p {
		size.Add(call)
		if size.Check() != nil {
			return p[:i].Message(), nil
		}
	}
	return p.Message(), nil
}

func (t Target) resolve() (*prog.Target, error) { return prog.NewTarget(prog.Description(t)) }

var (
	//go:embed ageing
	ageing embed.FS
	//go:embed start.prog
	start string
)

func shipped(name, programs string) []prog.Prog {
	parsed, err := text.Parse(name, strings.Split(programs, "\n"))
	if err != nil {
		panic(err)
	}
	return parsed
}

// Ageing returns the program that gives a new image what no short program could:
// large folders, fragmented and shared files, and all of it out of the caches.
func Ageing(fs string, extras ...string) *messages.Program {
	return joined(extras, "common", fs, fs+"-always")
}

// AgeingOfSeveralDisks is Ageing for an image that has those.
func AgeingOfSeveralDisks(fs string, extras ...string) *messages.Program {
	return joined(extras, fs+"-disks", "common", fs, fs+"-always")
}

// Preparation returns what is run even on an image that is to stay empty, or nil.
func Preparation(fs string, extras ...string) *messages.Program { return joined(extras, fs+"-always") }

// joined passes over the extras and the parts that have no program.
func joined(extras []string, parts ...string) *messages.Program {
	var p prog.Prog
	for _, name := range slices.Concat(extras, parts) {
		if part, err := ageing.ReadFile("ageing/" + name + ".prog"); err == nil {
			p = append(p, shipped(name, string(part))[0]...)
		}
	}
	if len(p) == 0 {
		return nil
	}
	return p.Message()
}

// NeedsAgeing reports whether a program looks for something that Ageing leaves.
func NeedsAgeing(program *messages.Program, fs string) bool {
	p, _ := prog.FromMessage(program)
	aged, _ := Target{Ageing: Ageing(fs)}.resolve()
	return p.Expects(aged.Image)
}

// Start returns the primitives that a campaign begins with, unless it has others.
func Start() []*messages.Program { return packed(shipped("start.prog", start)) }

func packed(programs []prog.Prog) (all []*messages.Program) {
	for _, p := range programs {
		all = append(all, p.Message())
	}
	return all
}
