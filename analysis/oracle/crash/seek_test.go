package crash_test

import (
	"slices"
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/oracle/crash"
	"github.com/fsrace/fsrace/messages"
)

func TestACrashIsKnownByItsCodeAndNotItsLineNumber(t *testing.T) {
	old := crash.SignatureOf("WARNING: at fs/demo.c:1 demo_put", demoKernel("WARN_ON(a);"))
	for _, c := range []struct {
		title string
		lines []string
		same  bool
	}{
		{"WARNING: at fs/demo.c:2 demo_put", []string{"shift();", "WARN_ON(a); /* why */"}, true},
		{"WARNING: at ./fs/demo.c:1 demo_put", []string{"WARN_ON(renamed);"}, true},
		{"WARNING: at fs/demo.c:1 demo_put", []string{"WARN_ON(b);", "WARN_ON(a);"}, false},
		{"WARNING: at fs/demo.c:1 demo_get", []string{"WARN_ON(a);"}, false},
		{"kernel BUG at fs/demo.c:1! in demo_put", []string{"WARN_ON(a);"}, false},
	} {
		later := demoKernel(c.lines...)
		if old.Covers(crash.SignatureOf(c.title, later), later) != c.same {
			t.Errorf("%s is not held against %+v rightly", old, c)
		}
	}
}

// demoKernel has one function, demo_put.
func demoKernel(texts ...string) *messages.SiteTable {
	var lines []string
	for _, text := range texts {
		lines = append(lines, "demo_put: "+text)
	}
	return fixture.Build(lines...)
}

func warnsAt(sites *messages.SiteTable, line int) *index.Run {
	return index.NewKernel("demo", sites).Index(fixture.Warning(sites, line), nil)
}

func TestACrashIsSoughtInAnotherBuild(t *testing.T) {
	const a, b = "WARN_ON(a);", "WARN_ON(b);"
	own := demoKernel(a, b)
	found := crash.Of(warnsAt(own, 1))
	quarry := crash.Oracle{}.Describe(found, own)
	for name, c := range map[string]struct {
		later          *messages.SiteTable
		line           int
		recurs, sameID bool
	}{
		"the same build":                    {own, 1, true, true},
		"a shifted line":                    {demoKernel("added();", a, b), 2, true, true},
		"an edited line":                    {demoKernel("WARN_ON(a > 1);", b), 1, true, false},
		"the second assertion":              {own, 2, false, false},
		"the second, and the first is gone": {demoKernel(b), 1, false, false},
		"a new assertion beside it":         {demoKernel("WARN_ON(c);", a, b), 1, false, false},
	} {
		run := warnsAt(c.later, c.line)
		sighting := analysis.Seek(run, quarry)
		if recurs := sighting.Finding.GetId() == found.Id; recurs != c.recurs || recurs != (sighting.Failure == "") {
			t.Errorf("%s: got %v", name, sighting)
		}
		if (crash.Of(run).Id == found.Id) != c.sameID {
			t.Errorf("%s: its id is %s, and was %s", name, crash.Of(run).Id, found.Id)
		}
	}
}

func TestARunComesToACrashsPlaceByEnteringItsFunction(t *testing.T) {
	own := fixture.Build("put: WARN_ON(a);", "drop: put();")
	found := crash.Of(index.NewKernel("demo", own).Index(fixture.Warning(own, 1, 2), nil))
	quarry := crash.Oracle{}.Describe(found, own)
	for name, c := range map[string]struct {
		run  *index.Run
		want bool
	}{
		"the function":                {fixture.Run(t, own, "a edge @1"), true},
		"only its caller":             {fixture.Run(t, own, "a edge @2"), false},
		"its caller, once it is gone": {fixture.Run(t, fixture.Build("drop: a--;"), "a edge @1"), true},
	} {
		if got := analysis.Seek(c.run, quarry); got.Finding != nil || got.Reached[0] != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestACrashOfFormat1IsReadFromItsConsole(t *testing.T) {
	own := demoKernel("WARN_ON(a);")
	stored := &messages.Crash{
		Id: "0123456789ab", Title: "WARNING: CPU: N PID: N at fs/demo.c:1", Console: fixture.Warning(own, 1).Console,
	}
	quarry := crash.Oracle{}.Describe(stored.AsFinding(), own)
	sighting := analysis.Seek(warnsAt(demoKernel("added();", "WARN_ON(a);"), 2), quarry)
	if sighting.Finding.GetId() != stored.Id || !slices.Equal(quarry.Functions, []string{"demo_put"}) {
		t.Errorf("%v gives %v", quarry, sighting)
	}
}
