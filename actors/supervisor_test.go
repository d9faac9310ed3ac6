package actors

import (
	"context"
	"strings"
	"testing"
)

type panicking struct{}

func (panicking) step(context.Context) error { panic("out of order") }

func TestAPanicIsReportedWithItsStack(t *testing.T) {
	warnings := make(chan string, maxFailures)
	open := func(context.Context) (behaviour, error) { return panicking{}, nil }
	stop := supervise(t.Context(), newPost(func(line string) { warnings <- line }), func(error) {}, role{"faulty", 1, open})
	defer stop()
	if got := <-warnings; !strings.Contains(got, "out of order") || !strings.Contains(got, "panicking.step") {
		t.Errorf("the warning is: %s", got)
	}
}
