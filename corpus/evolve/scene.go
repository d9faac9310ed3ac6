package evolve

import (
	"encoding/binary"
	"iter"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/messages"
)

// A scene is a run in turn that has shown gaps.
type scene struct {
	program       prog.Prog // which nothing may change
	parks         []*messages.Hold
	diskLatencyUS uint32
	records       []uint32 // by call
	groups        prog.Groups
	results       []int64
}

// sceneOf takes an intrusion that has missed its park for a scout, since nothing has disturbed it. It has no gaps yet.
func sceneOf(judged *messages.RunJudged) *messages.Scene {
	s := &messages.Scene{
		Program: judged.Request.Program, DiskLatencyUs: judged.Request.Schedule.DiskLatencyUs,
		CallRecords: judged.Leads.GetCallRecords(), Results: judged.Results,
	}
	if hasParked(judged) {
		s.Parks = judged.Request.Schedule.Parks()
	}
	return s
}

func newScene(p prog.Prog, s *messages.Scene) *scene {
	return &scene{
		program: p, parks: s.Parks, diskLatencyUS: s.DiskLatencyUs, records: s.CallRecords, groups: p.Groups(),
		results: s.Results,
	}
}

func hasParked(judged *messages.RunJudged) bool { return len(judged.Leads.GetIntruded()) > 0 }

// A sighting is a gap as one run had it.
type sighting struct {
	*messages.Gap
	*scene
	calls int     // that lead to it
	cost  float64 // of a try, in records
}

// sightings yields each of some gaps of the scene. A call has hundreds, and most of those have one head.
func (in *scene) sightings(gaps []*messages.Gap) iter.Seq[sighting] {
	type lead struct {
		victim, call uint32
		isForced     bool
		intruders    string
	}
	unparked := *in // for a forced gap, whose park takes the place of the scene's
	unparked.parks = nil
	return func(yield func(sighting) bool) {
		known := map[lead]sighting{}
		for _, seen := range gaps {
			intruders, _ := binary.Append(nil, binary.NativeEndian, seen.Intruders) // numbers always can be
			key := lead{seen.Victim, seen.Park.Call, isForced(seen), string(intruders)}
			s, isKnown := known[key]
			s.Gap = seen
			if !isKnown {
				if s.scene = in; key.isForced {
					s.scene = &unparked
				}
				head := s.head(false)
				s.calls, s.cost = len(head), s.estimate(head)
				known[key] = s
			}
			if !yield(s) {
				return
			}
		}
	}
}

// head returns the calls that lead to the gap. With all, it leaves out none that came before it.
func (s sighting) head(all bool) prog.Prog {
	victim, end := s.program[s.Victim], s.Park.Call+1
	if len(s.parks) > 0 {
		// If the victim was one of the intruders, the others are of no account.
		first, indexes := s.parks[0], s.program.Indexes()
		return s.program[:max(end, first.Until)].KeepWithOpeners(func(c *prog.Call) bool {
			return all || indexes[c] <= first.Call || c.Thread == victim.Thread || s.Victim <= first.Call
		})
	}
	involved := []*prog.Call{victim, s.program[s.Park.Call]}
	for _, call := range s.Intruders {
		if call < end {
			involved = append(involved, s.program[call])
		}
	}
	return s.program[:end].Keep(func(c *prog.Call) bool { return all || s.groups.Joins(c, involved) })
}

// scheduleFor returns the sighting's own for a program that starts with a head, and the park at the gap in it.
func (s sighting) scheduleFor(head prog.Prog) (*messages.Schedule, *messages.Hold) {
	keptBefore := func(call uint32) uint32 {
		return uint32(len(s.program[:call].Keep(func(c *prog.Call) bool { return slices.Contains(head, c) })))
	}
	schedule := &messages.Schedule{InTurn: true, SkipsHead: true, PassesOver: true, DiskLatencyUs: s.diskLatencyUS}
	for _, earlier := range append(slices.Clip(s.parks), s.Park) {
		park := proto.CloneOf(earlier)
		park.Call, park.Until = keptBefore(park.Call+1)-1, keptBefore(park.Until)
		schedule.Holds = append(schedule.Holds, park)
	}
	return schedule, schedule.Holds[len(schedule.Holds)-1]
}

// succeeds reports whether the victim did. One that failed has mostly changed nothing that could go wrong.
func (s sighting) succeeds() bool { return int(s.Victim) >= len(s.results) || s.results[s.Victim] >= 0 }

// isNesting reports whether the gap is of use only once some call takes its two locks the other way round.
func (s sighting) isNesting() bool {
	return s.Kind == messages.GapKind_GAP_KIND_NESTING || isForced(s.Gap)
}

// isForced reports whether a gap is a nesting that an intrusion has brought about.
func isForced(g *messages.Gap) bool {
	return g.Kind == messages.GapKind_GAP_KIND_FORCED_NESTING || g.Kind == messages.GapKind_GAP_KIND_INDIRECT_NESTING
}

// isBetweenTwoFiles reports whether the victim has one file's lock, and is about to wait for the same of another.
func (s sighting) isBetweenTwoFiles() bool {
	return s.isNesting() && s.OfFile && s.Nesting.Strict && s.Nesting.Outer == s.Nesting.Inner
}

func (s sighting) call() string { return s.program[s.Victim].Syscall.Name }

func (s sighting) estimate(head prog.Prog) (records float64) {
	for i, length := range s.records {
		if slices.Contains(s.Intruders, uint32(i)) || slices.Contains(head, s.program[i]) {
			records += float64(length)
		}
	}
	return overhead + records
}
