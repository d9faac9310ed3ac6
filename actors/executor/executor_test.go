package executor

import (
	"slices"
	"testing"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/actors/tracecache"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

func TestMain(m *testing.M) { actortest.Main(m) }

func TestOfTwoAttemptsAtARunTheFirstIsPublishedWithItsOwnTrace(t *testing.T) {
	b, campaign := actortest.Store().Bus, actortest.NewCampaign()
	queue := actortest.Must(queues.Open(t.Context(), b, campaign.Id, queues.Checker))[queues.Checker]
	first, second := actortest.RacyTrace(), actortest.RacyTrace()[:4]
	published := make(chan error, 2)
	actortest.SpawnWith(t, func(c *mailbox.Context) func() mailbox.Actor {
		e := executor{Config: Config{Campaign: campaign, Bus: b, Traces: tracecache.Spawn(c, b)}}
		attempts := actortest.Func(func(c *mailbox.Context) error {
			if _, started := c.Message.(mailbox.Started); started {
				for _, attempt := range []trace.Trace{first, second} {
					published <- e.publish(c, actortest.Finished(1, attempt), attempt)
				}
			}
			return nil
		})
		return func() mailbox.Actor { return attempts }
	})
	actortest.Check(t, actortest.Receive(t, published))
	actortest.Check(t, actortest.Receive(t, published))

	finished := actortest.Take(t, queue, &messages.RunFinished{})
	if stored := actortest.Must(b.FetchTrace(t.Context(), finished)); !slices.Equal(stored, first) {
		t.Errorf("the run has the trace %v", stored)
	}
	actortest.AwaitEmpty(t, queue)
}
