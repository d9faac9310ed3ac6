package bus

import (
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

// Nine tenths of a ledger are the same few thousand frames, and programs that all
// races of a run share. A snapshot holds each once, and so does the fold that loads it.

// A shelf holds one copy of each message of a type. Its places count from 1, and 0 stands for nil.
type shelf[M proto.Message] struct {
	items  []M
	places map[string]uint32
	known  map[proto.Message]uint32 // by pointer, which saves packing what is shared already
}

func (s *shelf[M]) put(item M) uint32 {
	if !item.ProtoReflect().IsValid() {
		return 0
	}
	if s.places == nil {
		s.places, s.known = map[string]uint32{}, map[proto.Message]uint32{}
	}
	if s.known[item] == 0 {
		packed, _ := proto.MarshalOptions{Deterministic: true}.Marshal(item) // it has just been unpacked
		if s.places[string(packed)] == 0 {
			s.items = append(s.items, item)
			s.places[string(packed)] = uint32(len(s.items))
		}
		s.known[item] = s.places[string(packed)]
	}
	return s.known[item]
}

// A swap takes a part out of a race, or puts it back.
type swap struct {
	length  func(stack *[]*messages.Frame)
	frame   func(**messages.Frame)
	program func(**messages.Program)
}

// all visits the parts of every race in one fixed order.
func (s swap) all(events []*messages.Event, done func(*messages.Side)) {
	for _, event := range events {
		race := event.Race()
		if race == nil {
			continue
		}
		s.program(&race.Program)
		for _, side := range []*messages.Side{race.First, race.Second} {
			if side == nil {
				continue
			}
			s.length(&side.Stack)
			for i := range side.Stack {
				s.frame(&side.Stack[i])
			}
			for _, lock := range side.Locks {
				s.frame(&lock.TakenAt)
			}
			done(side)
		}
	}
}

// pack takes the events apart.
func pack(events []*messages.Event) *messages.Snapshot {
	var frames shelf[*messages.Frame]
	var programs shelf[*messages.Program]
	var numbers []uint32
	swap{
		length:  func(stack *[]*messages.Frame) { numbers = append(numbers, uint32(len(*stack))) },
		frame:   func(f **messages.Frame) { numbers, *f = append(numbers, frames.put(*f)), nil },
		program: func(p **messages.Program) { numbers, *p = append(numbers, programs.put(*p)), nil },
	}.all(events, func(side *messages.Side) { side.Stack = nil })
	return &messages.Snapshot{Events: events, Frames: frames.items, Programs: programs.items, Numbers: numbers}
}

func unpack(snapshot *messages.Snapshot) (_ []*messages.Event, err error) {
	frames, programs := append([]*messages.Frame{nil}, snapshot.Frames...), append([]*messages.Program{nil}, snapshot.Programs...)
	numbers := snapshot.Numbers
	next := func(limit int) (n uint32) {
		if len(numbers) == 0 || int(numbers[0]) >= limit {
			err = errors.New("the snapshot is damaged")
			return 0
		}
		n, numbers = numbers[0], numbers[1:]
		return n
	}
	swap{
		length:  func(stack *[]*messages.Frame) { *stack = make([]*messages.Frame, next(len(numbers))) },
		frame:   func(f **messages.Frame) { *f = frames[next(len(frames))] },
		program: func(p **messages.Program) { *p = programs[next(len(programs))] },
	}.all(snapshot.Events, func(*messages.Side) {})
	return snapshot.Events, err
}
