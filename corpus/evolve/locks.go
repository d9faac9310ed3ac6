package evolve

import (
	"math/rand/v2"
	"slices"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/messages"
)

// lockOrders knows which kinds of call have taken each class of lock under each other, in any scout.
type lockOrders struct {
	takers  map[[2]uint32]takers         // by the outer class and the inner
	writers map[uint32]takers            // by class: those that have taken one for themselves alone
	firsts  map[firstLock]map[string]int // how often, by the name of the call
}

// A firstLock is a class of which a kind of call takes one before it has any sleeping lock to itself.
type firstLock struct {
	class  uint32
	shared bool
}

func newLockOrders() lockOrders {
	return lockOrders{map[[2]uint32]takers{}, map[uint32]takers{}, map[firstLock]map[string]int{}}
}

// add takes the nestings of one scout.
func (l lockOrders) add(nestings []*messages.Nesting, program prog.Prog) {
	for _, n := range nestings {
		pair, call := [2]uint32{n.Outer, n.Inner}, program[n.Call].Syscall
		l.takers[pair] = l.takers[pair].with(call)
		if n.Outer == 0 && !n.InnerShared {
			l.writers[n.Inner] = l.writers[n.Inner].with(call)
		}
		if n.First {
			first := firstLock{n.Inner, n.InnerShared}
			if l.firsts[first] == nil {
				l.firsts[first] = map[string]int{}
			}
			l.firsts[first][call.Name]++
		}
	}
}

// keptOut gives the part of each kind's calls that would wait for a gap's victim before they had done anything.
func (l lockOrders) keptOut(at *messages.Gap, made calls) func(call string) float64 {
	var waiters []map[string]int
	for _, class := range at.OwnLocks {
		waiters = append(waiters, l.firsts[firstLock{class, false}], l.firsts[firstLock{class, true}])
	}
	for _, class := range at.SharedLocks {
		waiters = append(waiters, l.firsts[firstLock{class, false}])
	}
	return func(call string) float64 {
		times := 0
		for _, byCall := range waiters {
			times += byCall[call]
		}
		if times == 0 {
			return 0
		}
		return min(1, float64(times)/float64(max(1, made[call].GetScouted()-made[call].GetFailed())))
	}
}

// reversers returns the calls that take a nesting's locks the other way round. Most calls nest locks of
// one class, such as folios, in an order that no class shows. So that is left to the victim's twin.
func (l lockOrders) reversers(n *messages.Nesting) takers {
	if n.Outer == n.Inner {
		return nil
	}
	return l.takers[[2]uint32{n.Inner, n.Outer}]
}

// takers are the kinds of call that have taken some locks.
type takers []taker

type taker struct {
	call  *spec.Syscall
	times int
}

func (ts takers) with(call *spec.Syscall) takers {
	i := slices.IndexFunc(ts, func(t taker) bool { return t.call == call })
	if i < 0 {
		return append(ts, taker{call, 1})
	}
	ts[i].times++
	return ts
}

// draw prefers a call that takes the locks whenever it is made. It returns nil if there is none.
func (ts takers) draw(random *rand.Rand, made calls) *spec.Syscall {
	var all weighted[*spec.Syscall]
	for _, t := range ts {
		share := min(1, float64(t.times)/float64(made[t.call.Name].GetScouted()+1))
		all.offer(random, t.call, share*share)
	}
	return all.chosen
}

// excluder returns a call that takes one of some classes for itself alone, and so has to wait for those who share it.
// The rarer a call is the likelier, since the common ones intrude anyway. It returns nil if there is none.
func (l lockOrders) excluder(random *rand.Rand, shared []uint32) *spec.Syscall {
	var all weighted[*spec.Syscall]
	for _, class := range shared {
		for _, t := range l.writers[class] {
			all.offer(random, t.call, 1/float64(t.call.Weight))
		}
	}
	return all.chosen
}
