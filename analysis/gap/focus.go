package gap

import (
	"slices"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

func (s *survey) inFocus(site trace.PC) bool {
	// The call that returns to a site ends just before it.
	bounds, _ := slices.BinarySearch(s.Request.Focus, uint32(site))
	return bounds%2 == 1
}

// focused makes a gap of each site in focus, since so little code can be tried throughout.
func (s *survey) focused(e *episode) {
	for _, seq := range e.seqs {
		r := &s.Trace[seq]
		if !s.inFocus(r.PC) {
			continue
		}
		e.entersFocus = true
		if kind := messages.GapKind_GAP_KIND_FOCUS; s.CanPark(int(seq)) && (r.Kind != trace.Access || !s.OnStack(int(seq))) {
			s.add(e, gap{kind: kind, id: identity(kind, r.PC), at: int(seq)})
		}
	}
}

func (s *survey) nearness(g gap) messages.Nearness {
	switch {
	case slices.ContainsFunc(s.sitesOf(g.at), s.inFocus):
		return messages.Nearness_NEARNESS_WITHIN
	case g.of.entersFocus:
		return messages.Nearness_NEARNESS_SAME_CALL
	default:
		return messages.Nearness_NEARNESS_FAR
	}
}
