package bus

import (
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

// Nine tenths of a ledger are the same few thousand frames, and programs that all
// races of a run share. A snapshot holds each once, and so does the fold that loads it.
// All other events, findings of other kinds among them, are few and stay whole.

// A pool holds one copy of each message of a type. Its places count from 1, and 0 stands for nil.
type pool[M proto.Message] struct {
	items  []M
	places map[string]uint32
	known  map[proto.Message]uint32 // by pointer, which saves packing what is shared already
}

func (p *pool[M]) put(item M) uint32 {
	if !item.ProtoReflect().IsValid() {
		return 0
	}
	if p.places == nil {
		p.places = map[string]uint32{}
		p.known = map[proto.Message]uint32{}
	}
	if p.known[item] == 0 {
		packed, _ := proto.MarshalOptions{Deterministic: true}.Marshal(item) // it has just been unpacked
		if p.places[string(packed)] == 0 {
			p.items = append(p.items, item)
			p.places[string(packed)] = uint32(len(p.items))
		}
		p.known[item] = p.places[string(packed)]
	}
	return p.known[item]
}

// A raceVisitor takes the shared parts out of races, or puts them back.
type raceVisitor struct {
	length   func(stack *[]*messages.Frame)
	frame    func(**messages.Frame)
	program  func(**messages.Program)
	sideDone func(*messages.Side)
}

// visit goes through the parts of every race in one fixed order.
func (v raceVisitor) visit(events []*messages.Event) {
	for _, event := range events {
		race := event.Race()
		if race == nil {
			continue
		}
		v.program(&race.Program)
		for _, side := range []*messages.Side{race.First, race.Second} {
			if side == nil {
				continue
			}
			v.length(&side.Stack)
			for i := range side.Stack {
				v.frame(&side.Stack[i])
			}
			for _, lock := range side.Locks {
				v.frame(&lock.TakenAt)
			}
			v.sideDone(side)
		}
	}
}

// pack takes the events apart.
func pack(events []*messages.Event) *messages.Snapshot {
	var frames pool[*messages.Frame]
	var programs pool[*messages.Program]
	var numbers []uint32
	raceVisitor{
		length: func(stack *[]*messages.Frame) { numbers = append(numbers, uint32(len(*stack))) },
		frame: func(f **messages.Frame) {
			numbers = append(numbers, frames.put(*f))
			*f = nil
		},
		program: func(p **messages.Program) {
			numbers = append(numbers, programs.put(*p))
			*p = nil
		},
		sideDone: func(side *messages.Side) { side.Stack = nil },
	}.visit(events)
	return &messages.Snapshot{Events: events, Frames: frames.items, Programs: programs.items, Numbers: numbers}
}

func unpack(snapshot *messages.Snapshot) (_ []*messages.Event, err error) {
	frames := append([]*messages.Frame{nil}, snapshot.Frames...)
	programs := append([]*messages.Program{nil}, snapshot.Programs...)
	numbers := snapshot.Numbers
	next := func(limit int) uint32 {
		if len(numbers) == 0 || int(numbers[0]) >= limit {
			err = errors.New("the snapshot is damaged")
			return 0
		}
		n := numbers[0]
		numbers = numbers[1:]
		return n
	}
	raceVisitor{
		length:   func(stack *[]*messages.Frame) { *stack = make([]*messages.Frame, next(len(numbers))) },
		frame:    func(f **messages.Frame) { *f = frames[next(len(frames))] },
		program:  func(p **messages.Program) { *p = programs[next(len(programs))] },
		sideDone: func(*messages.Side) {},
	}.visit(snapshot.Events)
	return snapshot.Events, err
}
