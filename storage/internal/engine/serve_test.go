package engine_test

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"
	"testing"
)

// An impatient writer takes a little of a result, and then no more.
type impatient struct{}

func (impatient) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestAnAbandonedQueryHarmsNothing(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	expectError(t, store.DB.Query(t.Context(), "SELECT * FROM numbers(1e9)", "TSV", impatient{}), "cut short")
	// Whether the engine's next write raises this signal is a matter of timing.
	// It is raised in the thread that writes.
	pid := serverPID(t, dir)
	threads, err := os.ReadDir(fmt.Sprint("/proc/", pid, "/task"))
	check(t, err)
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		_ = syscall.Tgkill(pid, id, syscall.SIGPIPE) // it may have ended
	}
	expect(t, store, "SELECT count() FROM runs", "0")
}
