package messages_test

import (
	"testing"

	"github.com/fsrace/fsrace/messages"
)

func TestARequestWithNoGoalIsKnownByItsFields(t *testing.T) {
	held := &messages.Schedule{Holds: []*messages.Hold{{Pc: 1}}}
	for request, want := range map[*messages.RunRequested]string{
		{}:               messages.Explore,
		{Schedule: held}: messages.Confirm,
		{Schedule: held, Origin: messages.Origin_ORIGIN_PAIR}: messages.Explore,
		{Schedule: held, Trial: &messages.Trial{}}:            messages.Try,
		{Schedule: held, Quarry: &messages.Quarry{}}:          messages.Minimise,
		{Schedule: held, Goal: messages.Goal_GOAL_EXPLORE}:    messages.Explore,
	} {
		if got := request.Purpose(); got != want {
			t.Errorf("%v is to %s", request, got)
		}
	}
}

func TestASubjectGivesBackItsParts(t *testing.T) {
	campaign, topic := messages.SplitSubject(messages.LedgerJournal.In(id))
	if campaign != id || topic != messages.LedgerJournal {
		t.Errorf("got %s and %s", campaign, topic)
	}
}
