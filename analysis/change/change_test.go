package change_test

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis/change"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/messages"
)

var base = fixture.Build("get: a;", "put: b;", "put: c;", "trim: d;", "trim: e;", "keep: f;")

func TestAShiftOrACommentIsNoChange(t *testing.T) {
	head := fixture.Build("keep: f; /* why */", "get:  a;", "put: b;", "put: c;", "trim: d;", "trim: e;")
	if got := change.Between(base, head).Functions; len(got) != 0 {
		t.Errorf("got %v", got)
	}
}

func TestAChangeKnowsNewLinesAndRenamedFunctions(t *testing.T) {
	head := fixture.Build("get: a;", "get: added;", "release: b;", "release: c;", "trim: d;", "keep: f;")
	c := change.Between(base, head)
	if !slices.Equal(c.Functions, []string{"get", "release", "trim"}) {
		t.Errorf("got %v", c.Functions)
	}
	if !c.HasGrown("get") || c.HasGrown("release") || c.HasGrown("trim") {
		t.Error("only get has grown")
	}
	for line := 1; line <= 6; line++ {
		if got := c.IsNew(&messages.Side{Stack: head.Frames(fixture.At(line))}); got != (line == 2) {
			t.Errorf("line %d is new: %v", line, got)
		}
	}
	named := func(function string) *messages.Quarry {
		return &messages.Quarry{
			Race: "id", Signature: "hang in get / " + function, Functions: []string{function},
			Places: []*messages.Place{{Function: function}},
		}
	}
	harm := named("release")
	if got := c.InBase(harm); !proto.Equal(got, named("put")) || !proto.Equal(harm, named("release")) {
		t.Errorf("%v is %v in the base", harm, got)
	}
	race := c.InBase(&messages.Quarry{Race: "id", Sides: []*messages.QuarrySide{{Function: "release"}}})
	if race.Race != "" || race.Sides[0].Function != "put" {
		t.Errorf("got %v", race)
	}
}

func TestLinesInAnotherOrderAreAChange(t *testing.T) {
	c := change.Between(base, fixture.Build("get: a;", "put: c;", "put: b;", "trim: d;", "trim: e;", "keep: f;"))
	if !slices.Equal(c.Functions, []string{"put"}) || c.HasGrown("put") {
		t.Errorf("got %v", c.Functions)
	}
}

func TestOnlyTheEditedPartOfAFunctionIsInTheChange(t *testing.T) {
	inlined := func(edited string) *messages.SiteTable {
		sites := fixture.Build("write: a;", "direct: "+edited, "buffered: c;", "keep: d;")
		const write, direct, buffered = 2, 3, 4 // frames
		sites.FrameCaller[direct], sites.FrameCaller[buffered] = write, write
		return sites
	}
	head := inlined("x;")
	c := change.Between(inlined("b;"), head)
	for line := 1; line <= 4; line++ {
		if got := c.Has(head.Frames(fixture.At(line))); got != (line == 2) {
			t.Errorf("line %d is in the change to %v: %t", line, c.Functions, got)
		}
	}
}
