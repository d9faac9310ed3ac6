package evolve

import (
	"math/rand/v2"
	"slices"

	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/messages"
)

// lockOrders knows which kinds of call have taken each class of lock under each other, in any run.
type lockOrders struct {
	takers  map[[2]uint32][]*spec.Syscall // by the outer class and the inner
	writers map[uint32][]*spec.Syscall    // by class: those that have taken one for themselves alone
}

func newLockOrders() lockOrders {
	return lockOrders{map[[2]uint32][]*spec.Syscall{}, map[uint32][]*spec.Syscall{}}
}

func with(calls []*spec.Syscall, call *spec.Syscall) []*spec.Syscall {
	if slices.Contains(calls, call) {
		return calls
	}
	return append(calls, call)
}

func (l lockOrders) add(n *messages.Nesting, call *spec.Syscall) {
	l.takers[[2]uint32{n.Outer, n.Inner}] = with(l.takers[[2]uint32{n.Outer, n.Inner}], call)
	if !n.InnerShared {
		l.writers[n.Inner] = with(l.writers[n.Inner], call)
	}
}

// reversers returns the calls that take a nesting's locks the other way round. Most calls nest locks of
// one class, such as folios, in an order that no class shows. So that is left to the victim's twin.
func (l lockOrders) reversers(n *messages.Nesting) []*spec.Syscall {
	if n.Outer == n.Inner {
		return nil
	}
	return l.takers[[2]uint32{n.Inner, n.Outer}]
}

// writer returns a call that would queue for a lock of a class, or nil if none is known.
func (l lockOrders) writer(random *rand.Rand, class uint32) *spec.Syscall {
	if writers := l.writers[class]; len(writers) > 0 {
		return writers[random.IntN(len(writers))]
	}
	return nil
}
