package mailbox_test

import (
	"slices"
	"testing"
	"time"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/outage"
)

type batch = mailbox.Batch[*messages.RunJudged]

// queueOf returns one that has the judgements of some runs.
func queueOf(t *testing.T, runs ...uint64) (campaign string, queue *bus.Queue) {
	b, campaign := actortest.Store().Bus, actortest.NewCampaign().Id
	queue = actortest.Must(b.Queue(t.Context(), campaign, "scheduler", messages.Judged))
	for _, run := range runs {
		judged := &messages.RunJudged{Request: &messages.RunRequested{RunId: run}}
		actortest.Publish(t, b, campaign, messages.Judged, run, judged)
	}
	// The server counts a message for its queues only after it has answered the publisher.
	actortest.Eventually(t, "the queue has the runs", func() bool {
		return actortest.Must(queue.Progress(t.Context())).Backlog == len(runs)
	})
	return campaign, queue
}

func consume(t *testing.T, queue *bus.Queue, handle func(*mailbox.Context, batch) error) *actortest.Parent {
	return spawn(t, func(c *mailbox.Context) error {
		switch message := c.Message.(type) {
		case mailbox.Started:
			mailbox.Consume[*messages.RunJudged](c, mailbox.InBatches(queue))
		case batch:
			return handle(c, message)
		}
		return nil
	})
}

func runsOf(b batch) (runs []uint64) {
	for _, judged := range b.Messages {
		runs = append(runs, judged.Request.RunId)
	}
	return runs
}

func TestAMessageIsSetAsideAfterThreeFailuresOfItsOwn(t *testing.T) {
	t.Parallel()
	campaign, queue := queueOf(t, 1, 2, 3)
	var handled []uint64
	failuresAlone := 0
	parent := consume(t, queue, func(_ *mailbox.Context, b batch) error {
		if !slices.Contains(runsOf(b), 2) {
			handled = append(handled, runsOf(b)...)
			return nil
		}
		if len(b.Messages) == 1 {
			failuresAlone++
		}
		return errBroken
	})
	actortest.AwaitEmpty(t, queue)
	parent.Stop()
	slices.Sort(handled)
	if !slices.Equal(handled, []uint64{1, 3}) || failuresAlone != 3 {
		t.Errorf("%v are handled, and the other failed %d times", handled, failuresAlone)
	}
	events := actortest.Events(t, actortest.Store().Bus, campaign, messages.AsideJournal)
	if len(events) != 1 || events[0].GetSetAside().RunId != 2 || events[0].GetSetAside().Error != "broken" {
		t.Errorf("these are set aside: %v", events)
	}
}

func TestAnOutageDoesNotCountAgainstAMessage(t *testing.T) {
	_, queue := queueOf(t, 1)
	var repeated []bool
	parent := consume(t, queue, func(_ *mailbox.Context, b batch) error {
		repeated = append(repeated, b.Repeated)
		if len(repeated) < 5 {
			return outage.Declare(errBroken)
		}
		return nil
	})
	actortest.AwaitEmpty(t, queue)
	parent.Stop()
	if !slices.Equal(repeated, []bool{false, true, true, true, true}) {
		t.Errorf("it came as repeated: %v", repeated)
	}
}

func TestAStopHandsMessagesBack(t *testing.T) {
	_, queue := queueOf(t, 1)
	parent := consume(t, queue, func(c *mailbox.Context, _ batch) error {
		c.TellParent("begun")
		<-c.Done()
		return c.Err()
	})
	actortest.Hear[string](t, parent)
	parent.Stop()
	const beforeTheClaimRunsOut = 3 * time.Second
	if again := actortest.Must(queue.Fetch(1, beforeTheClaimRunsOut)); len(again) != 1 || !again[0].Repeated() {
		t.Errorf("%d messages come again", len(again))
	}
}

func TestAStartThatMeetsAnOutageLeavesNoConsumer(t *testing.T) {
	_, queue := queueOf(t, 1)
	starts := 0
	parent := spawn(t, func(c *mailbox.Context) error {
		switch message := c.Message.(type) {
		case mailbox.Started:
			mailbox.Consume[*messages.RunJudged](c, mailbox.OneByOne(queue))
			starts++
			if starts == 1 {
				return outage.Declare(errBroken)
			}
		case batch:
			c.TellParent(runsOf(message))
		}
		return nil
	})
	if got := actortest.Hear[[]uint64](t, parent); !slices.Equal(got, []uint64{1}) {
		t.Errorf("got %v", got)
	}
}
