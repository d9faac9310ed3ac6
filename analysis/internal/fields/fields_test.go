package fields_test

import (
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/oracle"
	"github.com/fsrace/fsrace/messages"
)

func TestALoneMentionNamesAFieldUnlessCommonStructsHaveTheMember(t *testing.T) {
	in := func(file string) *messages.Declaration { return &messages.Declaration{File: file} }
	for member, want := range map[string]string{"here": "search.here", "first": ""} {
		lines := []string{"A write x", "B write x"}
		sites := fixture.Lines(len(lines))
		sites.LineText[1], sites.LineText[2] = "p->"+member+" = 1;", "p->"+member+" = 2;"
		sites.Structs = []*messages.Struct{
			{},
			{Name: "bucket", Size: 4, Members: []*messages.Member{
				{Name: "first", Size: 4, Declaration: in("include/bucket.h")},
			}},
			{Name: "search", Size: 12, Members: []*messages.Member{
				{Name: "first", Size: 4, Declaration: in("fs/search.h")}, {Name: "here", Offset: 4, Size: 4},
				{Name: "found", Offset: 8, Size: 4, Type: 1},
			}},
		}
		races := analysis.Check(fixture.Run(t, sites, lines...), oracle.Everything)
		if len(races) != 1 || races[0].Field != want {
			t.Errorf("a race on p->%s gives %v, want the field %q", member, races, want)
		}
	}
}

func TestAMemberOfAnUnnamedStructMemberIsTheOuterOnes(t *testing.T) {
	lines := []string{"A write x", "B write x"}
	sites := fixture.Lines(len(lines))
	sites.LineText[1], sites.LineText[2] = "path->length = 1;", "path->length = 2;"
	sites.Structs = []*messages.Struct{
		{},
		{Name: "__path_head", Size: 4, Members: []*messages.Member{{Name: "length", Size: 4}}},
		{Name: "path", Size: 8, Members: []*messages.Member{{Size: 4, Type: 1}, {Name: "text", Offset: 4, Size: 4}}},
	}
	races := analysis.Check(fixture.Run(t, sites, lines...), oracle.Everything)
	if len(races) != 1 || races[0].Field != "path.length" {
		t.Errorf("got %v", races)
	}
}

func TestAUnionsArmIsTheOneWhoseMemberIsMentioned(t *testing.T) {
	lines := []string{"a alloc x", "a write x", "a write x +4", "a write x +8", "a write x +8 +4", "b write x +8 +4"}
	sites := fixture.Lines(len(lines))
	copy(sites.LineText[2:], []string{
		"f->mode = 0;", "f->pos = 0;", "f->flags = 0;", "ra->size = 1;", "ra->size = 2;",
	})
	common := &messages.Declaration{File: "include/fs.h"}
	pair := func(first, second string) []*messages.Member {
		return []*messages.Member{{Name: first, Size: 4, Declaration: common}, {Name: second, Offset: 4, Size: 4}}
	}
	sites.Structs = []*messages.Struct{
		{},
		{Name: "callback", Size: 8, Members: pair("next", "func")},
		{Name: "readahead", Size: 8, Members: pair("size", "start")},
		{Size: 8, Members: []*messages.Member{{Name: "work", Size: 8, Type: 1}, {Name: "ra", Size: 8, Type: 2}}},
		{Name: "file", Size: 20, Members: append(pair("mode", "pos"),
			&messages.Member{Name: "flags", Offset: 8, Size: 4}, &messages.Member{Offset: 12, Size: 8, Type: 3})},
	}
	races := analysis.Check(fixture.Run(t, sites, lines...), oracle.Everything)
	if len(races) != 1 || races[0].Field != "file.ra.size" {
		t.Errorf("got %v", races)
	}
}

func TestReusedMemoryIsAnotherObject(t *testing.T) {
	run := fixture.Plain(t, "a alloc x", "a write x +8", "a free x", "a alloc x", "a write x +8", "a write y +8")
	first, second := run.Object(2), run.Object(5)
	if first.Alloc != 1 || first.Free != 3 || second.Alloc != 4 || second.Free != -1 || run.Object(6).Alloc != -1 {
		t.Errorf("got %+v, %+v and %+v", first, second, run.Object(6))
	}
}
