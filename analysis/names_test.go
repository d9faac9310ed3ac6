package analysis_test

import (
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
)

func TestALoneMentionNamesAFieldUnlessCommonStructsHaveTheMember(t *testing.T) {
	in := func(file string) *messages.Declaration { return &messages.Declaration{File: file} }
	for member, want := range map[string]string{"here": "search.here", "first": ""} {
		lines := []string{"A write x", "B write x"}
		sites := sitesFor(len(lines))
		sites.LineText[1], sites.LineText[2] = "p->"+member+" = 1;", "p->"+member+" = 2;"
		sites.Structs = []*messages.Struct{
			{},
			{Name: "bucket", Size: 4, Members: []*messages.Member{{Name: "first", Size: 4, Declaration: in("include/bucket.h")}}},
			{Name: "search", Size: 12, Members: []*messages.Member{
				{Name: "first", Size: 4, Declaration: in("fs/search.h")}, {Name: "here", Offset: 4, Size: 4}, {Name: "found", Offset: 8, Size: 4, Type: 1},
			}},
		}
		races := analysis.NewChecker("test", sites).Check(transcribe(t, lines), all)
		if len(races) != 1 || races[0].Field != want {
			t.Errorf("a race on p->%s gives %v, want the field %q", member, races, want)
		}
	}
}

func TestAMemberOfAnUnnamedStructMemberIsTheOuterOnes(t *testing.T) {
	lines := []string{"A write x", "B write x"}
	sites := sitesFor(len(lines))
	sites.LineText[1], sites.LineText[2] = "path->length = 1;", "path->length = 2;"
	sites.Structs = []*messages.Struct{
		{},
		{Name: "__path_head", Size: 4, Members: []*messages.Member{{Name: "length", Size: 4}}},
		{Name: "path", Size: 8, Members: []*messages.Member{{Size: 4, Type: 1}, {Name: "text", Offset: 4, Size: 4}}},
	}
	races := analysis.NewChecker("test", sites).Check(transcribe(t, lines), all)
	if len(races) != 1 || races[0].Field != "path.length" {
		t.Errorf("got %v", races)
	}
}

func TestDroppingABitLockChangesNoOtherBit(t *testing.T) {
	lines := []string{"a lock x bit0", "a write x", "a unlock x bit0", "b read x marked"}
	sites := sitesFor(len(lines))
	sites.Names[2] = "__clear_bit_unlock"
	// After the read's hook: mov (%rbx),%eax; cmp $1,%eax; ja +0; xor %eax,%eax; ret
	sites.CodeStart, sites.Code = 4, []byte{0x8b, 0x03, 0x83, 0xf8, 0x01, 0x77, 0x00, 0x31, 0xc0, 0xc3}
	races := analysis.NewChecker("test", sites).Check(transcribe(t, lines), all)
	if len(races) != 1 || races[0].HiddenBy != "other-bits" {
		t.Errorf("got %v", races)
	}
}

func TestASharedHelperDoesNotNameEveryBitLockAfterItsFirst(t *testing.T) {
	lines := []string{"a alloc x", "a write x", "a write x +4", "a write x +8", "a lock x bit0", "a unlock x bit0"}
	sites := sitesFor(len(lines))
	copy(sites.LineText[2:], []string{
		"b->state = 0;", "b->size = 0;", "b->count = 0;", "bit_spin_lock(0, &b->state);", "clear_bit_unlock(bit, word);",
	})
	sites.Structs = []*messages.Struct{{}, {Name: "buffer", Size: 12, Members: []*messages.Member{
		{Name: "state", Size: 4}, {Name: "size", Offset: 4, Size: 4}, {Name: "count", Offset: 8, Size: 4},
	}}}
	got := analysis.NewChecker("test", sites).LockSites(transcribe(t, lines), []int{5, 6})
	if got[0].Name != "buffer.state bit 0" || got[1].Name != "bit 0 of a word" {
		t.Errorf("got %v", got)
	}
}

func TestAUnionsArmIsTheOneWhoseMemberIsMentioned(t *testing.T) {
	lines := []string{"a alloc x", "a write x", "a write x +4", "a write x +8", "a write x +8 +4", "b write x +8 +4"}
	sites := sitesFor(len(lines))
	copy(sites.LineText[2:], []string{"f->mode = 0;", "f->pos = 0;", "f->flags = 0;", "ra->size = 1;", "ra->size = 2;"})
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
	races := analysis.NewChecker("test", sites).Check(transcribe(t, lines), all)
	if len(races) != 1 || races[0].Field != "file.ra.size" {
		t.Errorf("got %v", races)
	}
}
