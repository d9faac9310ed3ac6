package hunt

import "testing"

func TestOnlyWhatAPatchAddsFailsIt(t *testing.T) {
	fixed := func(by ...string) Judgement { return Judgement{Verdict: Fixed, FixedBy: by} }
	absent := Judgement{Verdict: NotReached}
	for _, c := range []struct {
		Suspect
		want  Blame
		fails bool
	}{
		{Suspect{InBase: Judgement{Verdict: StillRaces}, NewWriter: true}, Old, false},
		{Suspect{InBase: Judgement{Verdict: Inconclusive}}, Old, false},
		{Suspect{InBase: fixed("locked"), FieldRaced: true}, DroppedLock, true},
		{Suspect{InBase: fixed("marked", "ordered"), FieldRaced: true}, DroppedMarking, true},
		{Suspect{InBase: fixed("locked", "ordered")}, Unclear, false},
		{Suspect{InBase: absent}, Unclear, false},
		{Suspect{InBase: absent, NewReader: true}, NewField, true},
		{Suspect{InBase: absent, NewReader: true, FieldRaced: true}, NewReader, false},
		{Suspect{InBase: absent, NewWriter: true, FieldRaced: true}, NewWriter, true},
	} {
		if got := c.Blame(); got != c.want || got.Fails() != c.fails {
			t.Errorf("%+v is %s", c.Suspect, got)
		}
	}
}
