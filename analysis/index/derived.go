package index

// A memo holds values of several types, each under the key of the function that returns it.
type memo map[*byte]any

// PerKernel returns a function that calls derive once for each Kernel. So an oracle needs no state of its own.
func PerKernel[T any](derive func(*Kernel) T) func(*Kernel) T {
	key := new(byte)
	return func(k *Kernel) T { return remember(k.derived, key, k, derive) }
}

// PerRun returns a function that calls derive once for each Run.
func PerRun[T any](derive func(*Run) T) func(*Run) T {
	key := new(byte)
	return func(r *Run) T { return remember(r.derived, key, r, derive) }
}

func remember[Owner, T any](m memo, key *byte, owner Owner, derive func(Owner) T) T {
	value, known := m[key].(T)
	if !known {
		value = derive(owner)
		m[key] = value
	}
	return value
}
