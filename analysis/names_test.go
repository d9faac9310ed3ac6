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
		if races := analysis.NewChecker("test", sites).Check(transcribe(t, lines), "", all); len(races) != 1 || races[0].Field != want {
			t.Errorf("a race on p->%s gives %v, want the field %q", member, races, want)
		}
	}
}
