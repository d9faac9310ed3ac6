package effect

import (
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/corpus/internal/text"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
)

func effects(t *testing.T, lines string) *Program {
	programs, err := text.Parse("p", strings.Split(lines, "\n"))
	if err != nil {
		t.Fatal(err)
	}
	p, err := Of(programs[0].Message())
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestTraitsAreOfCallsThatExist(t *testing.T) {
	for name := range traitsByName {
		if spec.Find(name) == nil {
			t.Errorf("there is no call %s", name)
		}
	}
}

func TestArgumentsChangeAnEffect(t *testing.T) {
	for last, holds := range map[string]func(Call) bool{
		"pwrite(plain, 10, 20)":    func(c Call) bool { return c.Offset == 20 && c.Syncs == Nothing && !c.Has(Direct) },
		"pwrite(odd, 10, 20)":      func(c Call) bool { return c.Offset == Unknown && c.Syncs == OwnBytes && c.Has(Direct) },
		"store(map, 100, 1)":       func(c Call) bool { return c.Offset == 4196 && c.Opener == 1 && c.Syncs == Nothing },
		"msync(map, MS_SYNC)":      func(c Call) bool { return c.Syncs == OwnBytes && c.Offset == 4096 },
		"msync(map, MS_ASYNC)":     func(c Call) bool { return c.Syncs == Nothing },
		"lseek(odd, 0, SEEK_END)":  func(c Call) bool { return c.Has(Exact) },
		"lseek(odd, 0, SEEK_HOLE)": func(c Call) bool { return !c.Has(Exact) },

		"preadv2(plain, 1, 0, RWF_NOWAIT)":                  func(c Call) bool { return !c.Has(Exact) },
		"aio(plain, IOCB_CMD_PREAD, 1, 0, RWF_DSYNC)":       func(c Call) bool { return c.Has(Reads) && c.Syncs == Nothing },
		"fallocate(plain, FALLOC_FL_INSERT_RANGE, 0, 4096)": func(c Call) bool { return c.Has(Moves) },
	} {
		p := effects(t, `
			1: plain = open("a", O_RDWR, 0)
			1: odd = open("a", O_RDWR|O_APPEND|O_DSYNC|O_DIRECT, 0)
			1: map = mmap(MAP_SHARED, odd, 4096)
			1: `+last)
		if call := p.Calls[3]; !holds(call) {
			t.Errorf("%s is %+v", last, call)
		}
	}
}

func TestASerialOrderKeepsEachCallsStamp(t *testing.T) {
	p := effects(t, "1: fd = open(\"d/a\", O_RDWR, 0)\n2: write(fd, 10)\n3: sync()\n1: pwrite(fd, 20, 0)")
	serial := p.Serial([]int{0, 3, 1}, func(int) bool { return false })
	stamp, write := serial[2].Actions[0], serial[2].Actions[1]
	if stamp.Op != messages.Op_OP_STAMP || stamp.Operands[0].GetConstant() != 3 || write.Operands[0].GetResult() != 1 {
		t.Errorf("the second call is %v", serial[2])
	}
	if !slices.Equal(serial[3].After, []uint32{2}) || !slices.Equal(p.paths(), []string{".", "d/a", "d"}) {
		t.Errorf("the last waits for %v, and the paths are %q", serial[3].After, p.paths())
	}
}

func TestAProgramAtTheLimitIsNotObserved(t *testing.T) {
	p := effects(t, "1: fd = open(\"a\", O_RDWR, 0)"+strings.Repeat("\n1: write(fd, 1)", 600))
	if p.Observed(observed.NoSurvey) != nil {
		t.Error("it has no room for its stamps")
	}
}
