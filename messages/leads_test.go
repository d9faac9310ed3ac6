package messages_test

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

func TestLeadsComeBackFromPacking(t *testing.T) {
	full := &messages.Leads{NewRaces: 1, Gaps: []*messages.Gap{{Id: 2}}, Nestings: []*messages.Nesting{{Call: 3}}}
	for _, want := range []*messages.Leads{nil, {NewRaces: 1}, full} {
		got := proto.CloneOf(want)
		if err := got.Pack(); err != nil || got.GetGaps() != nil || got.GetNewRaces() != want.GetNewRaces() {
			t.Errorf("%v is packed as %v: %v", want, got, err)
		}
		if err := got.Unpack(); err != nil || !proto.Equal(got, want) {
			t.Errorf("%v comes back as %v: %v", want, got, err)
		}
	}
}
