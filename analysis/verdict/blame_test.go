package verdict

import (
	"testing"
)

func TestOnlyWhatAPatchAddsFailsIt(t *testing.T) {
	for _, c := range []struct {
		Suspect
		want  Blame
		fails bool
	}{
		{Suspect{InBase: true, NewWriter: true}, Old, false},
		{Suspect{Guards: []string{"locked"}, FieldRaced: true}, DroppedLock, true},
		{Suspect{Guards: []string{"marked", "ordered"}, FieldRaced: true}, DroppedMarking, true},
		{Suspect{Guards: []string{"locked", "ordered"}}, Unclear, false},
		{Suspect{}, Unclear, false},
		{Suspect{NewReader: true}, NewField, true},
		{Suspect{NewReader: true, FieldRaced: true}, NewReader, false},
		{Suspect{NewWriter: true, FieldRaced: true}, NewWriter, true},
		{Suspect{Harmful: true, Absent: true}, New, true},
		{Suspect{Harmful: true}, Unclear, false},
		{Suspect{Harmful: true, Absent: true, InBase: true}, Old, false},
		{Suspect{Harmful: true, Absent: true, Unchanged: true}, Overlooked, false},
	} {
		if got := c.Blame(); got != c.want || got.Fails() != c.fails {
			t.Errorf("%+v is %s", c.Suspect, got)
		}
	}
}
