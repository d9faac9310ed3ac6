package shm

import (
	"bytes"
	"testing"

	"github.com/fsrace/fsrace/messages/observed"
)

func TestRequestsChangeACopyOfAnImage(t *testing.T) {
	base := Disk{Size: 4 * pageSize, Pages: Pages{0: bytes.Repeat([]byte("a"), pageSize)}}
	changed := base.With([]observed.Request{
		{Offset: 512, Size: 3 * pageSize}, // a discard, of which only whole pages count
		{Offset: pageSize - 1, Size: 2, Data: []byte("bc")},
		{Offset: 4 * pageSize, Size: 1, Data: []byte("past the end")},
	})
	if got := changed.Pages[0][pageSize-2:]; string(got) != "ab" || base.Pages[0][pageSize-1] != 'a' {
		t.Errorf("the first page ends in %q, or the base has changed", got)
	}
	if got := changed.Pages[1][:2]; got[0] != 'c' || got[1] != observed.Poison {
		t.Errorf("the second page starts with %q", got)
	}
	if len(changed.Pages) != 2 || !changed.Poisoned[2] || changed.Poisoned[3] {
		t.Errorf("it has %d pages, and %v are poisoned", len(changed.Pages), changed.Poisoned[:4])
	}
}
