package bus_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/internal/storagetest"
)

func TestTheFirstAttemptWinsAndFailedWorkComesAgain(t *testing.T) {
	b := connect(t)
	queue, err := b.Queue(t.Context(), campaign, "test", messages.Finished)
	check(t, err)
	for attempt := range uint32(2) {
		first, err := b.Publish(t.Context(), campaign, messages.Finished, 7, &messages.RunFinished{Records: attempt})
		check(t, err)
		if first != (attempt == 0) {
			t.Errorf("attempt %d is first: %v", attempt, first)
		}
	}
	for delivery, outcome := range []error{errors.New("failed"), nil} {
		got, err := queue.Fetch(1, 10*time.Second)
		check(t, err)
		if len(got) != 1 || got[0].Repeated() != (delivery > 0) {
			t.Fatalf("delivery %d is %v", delivery, got)
		}
		if err := got.Handle(func() error { return outcome }); !errors.Is(err, outcome) {
			t.Errorf("delivery %d ends with %v", delivery, err)
		}
	}
	if progress, err := queue.Progress(t.Context()); err != nil || progress.Backlog != 0 {
		t.Errorf("got %v, %v", progress, err)
	}
}

func TestOnlyWhatIsNotAnsweredIsReturned(t *testing.T) {
	ctx := t.Context()
	b := connect(t)
	queue, err := b.Queue(ctx, campaign, "test", messages.Finished, messages.Analysed)
	check(t, err)
	_, err = b.PublishAll(ctx, campaign, messages.Finished, []bus.RunEvent{{Run: 1, Event: &messages.RunFinished{}}})
	check(t, err)
	_, err = b.Publish(ctx, campaign, messages.Analysed, 1, &messages.RunAnalysed{})
	check(t, err)
	both, err := queue.Fetch(2, 10*time.Second)
	check(t, err)
	if len(both) != 2 {
		t.Fatalf("%d of the two topics' messages came", len(both))
	}
	check(t, both[:1].Handle(func() error { return nil }))
	both.Return()

	again, err := queue.Take(2, 4*time.Second) // sooner than one would come that was left unanswered
	check(t, err)
	if len(again) != 1 || again[0].ID() != both[1].ID() {
		t.Errorf("these come again: %v", again)
	}
}

func queueNames(t *testing.T, owner access.Service, stream string) (names []string) {
	_, js := client(t, owner)
	s, err := js.Stream(t.Context(), stream)
	check(t, err)
	list := s.ConsumerNames(t.Context())
	for name := range list.Name() {
		names = append(names, name)
	}
	check(t, list.Err())
	slices.Sort(names)
	return names
}

func TestQueuesThatHoldNoWorkAreSwept(t *testing.T) {
	ctx := t.Context()
	owner := storagetest.NewNATS(t)
	b := join(t, owner, bus.OwnerRole)
	for _, id := range []string{"own", "ended", "killed", "running", "retried"} {
		_, executorErr := b.Queue(ctx, id, "executor", messages.Requested)
		_, checkerErr := b.Queue(ctx, id, "checker", messages.Finished)
		_, err := b.Publish(ctx, id, messages.Requested, 1, &messages.RunRequested{RunId: 1})
		check(t, executorErr, checkerErr, err)
	}
	coordinator := func(id string) *messages.Coordinator {
		return &messages.Coordinator{
			Campaign: &messages.Campaign{Id: id}, WorkFolder: id, Process: &messages.Process{Id: id},
		}
	}
	_, usersErr := b.Queue(ctx, "ended", "users", messages.Finished)
	_, err := b.Publish(ctx, "killed", messages.Finished, 1, &messages.RunFinished{})
	check(t, usersErr, err, b.Claim(ctx, coordinator("running")),
		b.Retry(ctx, "retried", &messages.SetAside{Subject: messages.Requested.In("retried"), Message: []byte{8, 1}}))

	check(t, b.SweepQueues(ctx, coordinator("own"), []string{"executor", "checker"}))
	want := []string{
		"checker-killed", "checker-retried", "checker-running",
		"executor-killed", "executor-retried", "executor-running", "users-ended",
	}
	if got := queueNames(t, owner, "FSRACE_RUNS"); !slices.Equal(got, want) {
		t.Errorf("these are left: %v", got)
	}
	check(t, b.Claim(ctx, coordinator("ended")))
}

func TestTheProjectorOfADatabaseThatIsGoneIsSwept(t *testing.T) {
	owner := storagetest.NewNATS(t)
	b := join(t, owner, bus.OwnerRole)
	queue := func(name string) *bus.Queue {
		q, err := b.Queue(t.Context(), messages.AnyCampaign, name, messages.AnyJournal)
		check(t, err)
		return q
	}
	own := queue("projector-own")
	queue("projector-gone")
	queue("users")
	since := time.Now()
	queue("projector-recent")
	check(t, own.SweepSiblings(t.Context(), since))
	want := []string{"projector-own-all", "projector-recent-all", "users-all"}
	if got := queueNames(t, owner, "FSRACE_JOURNALS"); !slices.Equal(got, want) {
		t.Errorf("these are left: %v", got)
	}
}

func TestARetryCannotReachAJournal(t *testing.T) {
	b := connect(t)
	forged := &messages.SetAside{Subject: messages.LedgerJournal.In(campaign), Message: []byte("event")}
	if err := b.Retry(t.Context(), campaign, forged); !errors.Is(err, bus.ErrNoRetry) {
		t.Errorf("got %v", err)
	}
}
