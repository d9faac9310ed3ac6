package evolve

import "math/rand/v2"

// A weighted draws one of the items that it is offered, each by its weight, and keeps no list of them.
type weighted[T any] struct {
	chosen T // zero if there has been none
	total  float64
}

func (w *weighted[T]) offer(random *rand.Rand, item T, weight float64) {
	w.total += weight
	if random.Float64()*w.total < weight {
		w.chosen = item
	}
}
