package seeds_test

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/seeds"
	"github.com/fsrace/fsrace/messages"
)

func TestMain(m *testing.M) { actortest.Main(m) }

func TestAProgramIsASeedOnce(t *testing.T) {
	ctx, campaign := t.Context(), actortest.NewCampaign()
	b := actortest.OwnStore(t, t.TempDir()).Bus // the library is the whole store's
	own, shared, imported := actortest.Program("1: sync()"), actortest.ThreeCalls(), actortest.Program(`1: stat("a")`)
	unknown := &messages.Program{Calls: []*messages.Call{{Name: "no such call"}}}

	actortest.Start(t, b, campaign)
	log := actortest.Must(seeds.Read(ctx, b, campaign.Id))
	added := actortest.Must(log.Add(ctx, seeds.Of([]*messages.Program{own, shared, own, unknown})))
	if added != 2 || !log.Started || log.Ran {
		t.Errorf("%d are added to %+v", added, log)
	}

	var importers sync.WaitGroup
	var total atomic.Int32
	for range 4 {
		importers.Go(func() {
			total.Add(int32(actortest.Must(seeds.Import(ctx, b, []*messages.Program{shared, imported}))))
		})
	}
	importers.Wait()
	if total.Load() != 2 {
		t.Errorf("importers at once add %d in all", total.Load())
	}

	got := actortest.Must(seeds.Programs(ctx, b, campaign))
	isSame := func(a, b *messages.Program) bool { return proto.Equal(a, b) }
	if !slices.EqualFunc(got, []*messages.Program{own, shared, imported}, isSame) {
		t.Errorf("the seeds are %v", got)
	}
}
