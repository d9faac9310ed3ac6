package vm

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestABusyHostGivesAGuestLonger(t *testing.T) {
	for percentOfACore, want := range map[time.Duration]time.Duration{
		100: 30 * time.Second, 5: 10 * time.Minute, 0: 30 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			left := newAllowance(30*time.Second, func() time.Duration { return time.Hour + time.Since(began)*percentOfACore/100 })
			for left.remains() {
				time.Sleep(time.Second)
			}
			if got := time.Since(began); got != want {
				t.Errorf("with %d%% of a core, it hangs after %v", percentOfACore, got)
			}
		})
	}
}
