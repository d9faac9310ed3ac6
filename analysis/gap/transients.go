package gap

import (
	"regexp"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/fields"
	"github.com/fsrace/fsrace/corpus/effect"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// transients finds the gaps between two changes to an older object, both of which a later call
// reads with none of the episode's locks. If that call comes in between, it sees half of the change.
func (s *survey) transients(e *episode) {
	type change struct{ seq, reader int }
	last := map[trace.Addr]change{} // by object
	for i, at := range e.seqs {
		seq, reader := int(at), int(s.nextRead[at])
		if r := &s.Trace[seq]; r.Kind != trace.Access || !r.Changes() || !s.mayMeet(e, seq, reader, e.turn) {
			continue
		}
		object := s.Object(seq).Start
		first, found := last[object]
		last[object] = change{seq, reader}
		if !found || s.Turn(first.reader) != s.Turn(reader) {
			continue
		}
		if point := s.pointAt(e, i); point > first.seq {
			g := gap{kind: messages.GapKind_GAP_KIND_TRANSIENT, at: point, ofFile: s.isOfFile(seq)}
			g.id = identity(g.kind, s.Trace[first.seq].PC, s.Trace[seq].PC)
			g.aimAt(s.Turn(reader), s.Trace[first.reader].PC)
			s.add(e, g)
		}
	}
}

// glances finds the gaps just after a call reads a number with no lock, which a later call changes. Whatever
// the first call does next rests on an old value. A plain read counts only if it is the word's last.
func (s *survey) glances(e *episode) {
	last := map[trace.Addr]int32{}
	for _, at := range e.seqs {
		if s.nextWrite[at] != 0 {
			last[s.Trace[at].Addr] = at
		}
	}
	for i, at := range e.seqs {
		seq, r, writer := int(at), &s.Trace[at], int(s.nextWrite[at])
		if writer == 0 || r.Writes() || r.Flags.Has(trace.Pointer) || !r.Flags.Has(trace.Marked) && last[r.Addr] != at {
			continue
		}
		g := gap{kind: messages.GapKind_GAP_KIND_GLANCE, id: identity(messages.GapKind_GAP_KIND_GLANCE, r.PC), at: seq}
		if _, known := s.places[s.idOf(g)]; known || !s.CanPark(seq) || !s.mayMeet(e, seq, writer, s.Turn(writer)) {
			continue
		}
		g.at, g.ofFile = s.pointAfter(e, i), s.isOfFile(seq)
		if g.at != none {
			g.aimAt(s.Turn(writer), s.Trace[writer].PC)
			s.add(e, g)
		}
	}
}

// Nearly every call touches these, and no result rests on them.
var bookkeeping = regexp.MustCompile(
	`time|i_version|i_state|^file\.f_(ra|count|ref)|ref_?c(ou)?nt|\.[bi]_count|lockref|wb_err`)

// mayMeet reports whether a later call could make one of its accesses just after one of an episode, to an older
// object. The writer's turn must be that of a call that changes files, or a wrong order would not show.
func (s *survey) mayMeet(e *episode, seq, later, writer int) bool {
	if later == 0 || !changers(s.Run)[writer] {
		return false
	}
	object, held := s.Object(seq), s.Locks.At(seq)
	return object.Size > 0 && s.Turn(object.Alloc) != e.turn && !held.Excludes(s.Locks.At(later)) &&
		!s.keepsOut(held, later) && s.Context(later).Call != nil && !s.isBookkeeping(seq)
}

func (s *survey) isBookkeeping(seq int) bool {
	known, field := verdicts(s.Kernel), s.Field(seq)
	is, judged := known[field]
	if !judged {
		is = bookkeeping.MatchString(field.Name)
		known[field] = is
	}
	return is
}

var verdicts = index.PerKernel(func(*index.Kernel) map[*fields.Field]bool { return map[*fields.Field]bool{} })

// changers has the turns of the calls that change what a file holds, in a way that is judged.
var changers = index.PerRun(func(run *index.Run) map[int]bool {
	effects, _ := effect.Of(run.Request.GetProgram()) // it has run
	turns := map[int]bool{}
	for turn, call := range effects.Calls {
		turns[turn] = call.Has(effect.Exact) && !call.Has(effect.Looks|effect.Reads) && !call.Closes
	}
	return turns
})
