package marking_test

import (
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/marking"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

func sideAt(flags trace.Flags, code string) *messages.Side {
	line, _, _ := strings.Cut(code, "\n")
	return &messages.Side{Flags: uint32(flags), Size: 8, Stack: []*messages.Frame{
		{File: "a.c", Line: 2, Text: strings.Join(strings.Fields(line), " ")},
	}}
}

func TestMark(t *testing.T) {
	for _, c := range []struct {
		flags             trace.Flags
		field, code, want string
	}{
		{trace.Read, "s.size", "if (a->size > F(i)->b.size)", "if (READ_ONCE(a->size) > READ_ONCE(F(i)->b.size))"},
		{trace.Read, "s.size", "n = min(a->size, a->size_max) & b->size;", "n = min(READ_ONCE(a->size), a->size_max) & READ_ONCE(b->size);"},
		{trace.Read, "s.size", "a->size = b->size;", "a->size = READ_ONCE(b->size);"},
		{trace.Read, "s.size", "return a->size == 0;", "return READ_ONCE(a->size) == 0;"},
		{trace.Read, "s.times[]", "x = s->times[k[0]] + 1;", "x = READ_ONCE(s->times[k[0]]) + 1;"},
		{trace.Read, "limit", "if (n > limit && a->limit)", "if (n > READ_ONCE(limit) && a->limit)"},
		{trace.Read, "s.size", "f(&a->size);", ""},
		{trace.Read, "s.size", "return SIZE_OF(a);", ""},
		{trace.Write, "s.size", "a->size = f(b,\n\t\tc);", "WRITE_ONCE(a->size, f(b,\n\t\tc));"},
		{trace.Write, "s.size", "a->size -= b + c;", "WRITE_ONCE(a->size, a->size - (b + c));"},
		{trace.Write, "s.size", "a->size &= ~MASK; /* why */", "WRITE_ONCE(a->size, a->size & ~MASK); /* why */"},
		{trace.Write, "s.size", "a->size++;", "WRITE_ONCE(a->size, a->size + 1);"},
		{trace.Write, "s.size", "n = a->size = 0;", ""},
		{trace.Write, "s.size", "if (a->size++ > 1)", ""},
	} {
		got, err := marking.Mark("{\n\t"+c.code+"\n}\n", c.field, sideAt(c.flags, c.code))
		if c.want == "" && err == nil || c.want != "" && got != "{\n\t"+c.want+"\n}\n" {
			t.Errorf("%s\nbecomes %q, %v", c.code, got, err)
		}
	}
	if _, err := marking.Mark("{\n\tb->size = 1;\n", "s.size", sideAt(trace.Write, "a->size = 1;")); err == nil {
		t.Error("a line that has changed was marked")
	}
}

func TestOnlyARaceWithNoSignOfHarmIsMarked(t *testing.T) {
	for want, change := range map[string]func(*messages.Race){
		"":            func(*messages.Race) {},
		"only hide":   func(r *messages.Race) { r.Evidence = finding.AddEvidence(r.Evidence, finding.DecidesStore, "") },
		"two writers": func(r *messages.Race) { r.BothWrite = true },
		"bit field":   func(r *messages.Race) { r.Declaration = &messages.Declaration{Text: "unsigned int full:1;"} },
		"a copy":      func(r *messages.Race) { r.First.Size = 64 },
	} {
		race := &messages.Race{
			Field: "s.size", First: sideAt(trace.Write, ""), Second: sideAt(trace.Read, ""),
			Evidence: finding.AddEvidence(nil, finding.NeedsMarking, ""),
		}
		change(race)
		if err := marking.Check(race.AsFinding()); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
