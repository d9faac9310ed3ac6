package messages

import "google.golang.org/protobuf/proto"

// Pack moves the gaps and the nestings into Packed. They are most of what a campaign's runs
// bring, and so only the one reader that has a use for them spends the time to decode them.
func (l *Leads) Pack() (err error) {
	if len(l.GetGaps())+len(l.GetNestings()) == 0 {
		return nil
	}
	l.Packed, err = proto.Marshal(&Leads{Gaps: l.Gaps, Nestings: l.Nestings})
	l.Gaps, l.Nestings = nil, nil
	return err
}

// Unpack undoes Pack.
func (l *Leads) Unpack() error {
	packed := l.GetPacked()
	if len(packed) == 0 {
		return nil
	}
	l.Packed = nil
	return proto.UnmarshalOptions{Merge: true}.Unmarshal(packed, l)
}
