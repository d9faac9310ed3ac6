// Package actortest is what the tests of the actors share: a real store, a parent for one actor, and made-up findings.
package actortest

import (
	"testing"
	"time"
)

// Patience is how long a test waits for anything. It allows for the race detector on a busy machine.
const Patience = time.Minute

// Must is for set-up that has no reason to fail. A missing part fails, and is never skipped.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Check ends a test at an error.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits for a condition.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Receive waits for the next value of a channel.
func Receive[T any](t *testing.T, values <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-values:
	case <-time.After(Patience):
		t.Fatalf("waited in vain for a %T", value)
	}
	return value
}
