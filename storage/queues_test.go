package storage_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

func queueNames(t *testing.T, owner storage.Service, stream string) (names []string) {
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
	ctx, owner := t.Context(), deployed(t, t.TempDir()).Owner
	bus := join(t, owner, storage.OwnerRole)
	for _, id := range []string{"own", "ended", "killed", "running", "retried"} {
		_, executorErr := bus.Queue(ctx, id, "executor", messages.Requested)
		_, checkerErr := bus.Queue(ctx, id, "checker", messages.Finished)
		_, err := bus.Publish(ctx, id, messages.Requested, 1, &messages.RunRequested{RunId: 1})
		check(t, executorErr, checkerErr, err)
	}
	coordinator := func(id string) *messages.Coordinator {
		return &messages.Coordinator{
			Campaign: &messages.Campaign{Id: id}, WorkFolder: id, Process: &messages.Process{Id: id},
		}
	}
	_, usersErr := bus.Queue(ctx, "ended", "users", messages.Finished)
	_, err := bus.Publish(ctx, "killed", messages.Finished, 1, &messages.RunFinished{})
	check(t, usersErr, err, bus.Claim(ctx, coordinator("running")),
		bus.Retry(ctx, "retried", &messages.SetAside{Subject: messages.Requested.In("retried"), Message: []byte{8, 1}}))

	check(t, bus.SweepQueues(ctx, coordinator("own"), []string{"executor", "checker"}))
	want := []string{
		"checker-killed", "checker-retried", "checker-running",
		"executor-killed", "executor-retried", "executor-running", "users-ended",
	}
	if got := queueNames(t, owner, "FSRACE_RUNS"); !slices.Equal(got, want) {
		t.Errorf("these are left: %v", got)
	}
	check(t, bus.Claim(ctx, coordinator("ended")))
}

func TestTheProjectorOfADatabaseThatIsGoneIsSwept(t *testing.T) {
	owner := deployed(t, t.TempDir()).Owner
	bus := join(t, owner, storage.OwnerRole)
	queue := func(name string) *storage.Queue {
		q, err := bus.Queue(t.Context(), messages.AnyCampaign, name, messages.AnyJournal)
		check(t, err)
		return q
	}
	own, _, _ := queue("projector-own"), queue("projector-gone"), queue("users")
	since := time.Now()
	queue("projector-recent")
	check(t, own.SweepSiblings(t.Context(), since))
	want := []string{"projector-own-all", "projector-recent-all", "users-all"}
	if got := queueNames(t, owner, "FSRACE_JOURNALS"); !slices.Equal(got, want) {
		t.Errorf("these are left: %v", got)
	}
}

func TestARetryCannotReachAJournal(t *testing.T) {
	bus := join(t, deployed(t, t.TempDir()).Owner, storage.OwnerRole)
	forged := &messages.SetAside{Subject: messages.LedgerJournal.In(campaign), Message: []byte("event")}
	if err := bus.Retry(t.Context(), campaign, forged); !errors.Is(err, storage.ErrNoRetry) {
		t.Errorf("got %v", err)
	}
}
