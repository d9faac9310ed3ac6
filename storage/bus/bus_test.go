package bus_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/internal/storagetest"
)

func connect(t *testing.T) *bus.Bus { return join(t, storagetest.NewNATS(t), bus.OwnerRole) }

func TestANamedLeafNodeIsNoCluster(t *testing.T) {
	hub := storagetest.StartNATS(t, write(t, `leafnodes { listen: "127.0.0.1:-1" }`), t.TempDir())
	varz, err := hub.Varz(nil)
	check(t, err)
	remote := fmt.Sprintf(`server_name: leaf, leafnodes { remotes: [{url: "nats://127.0.0.1:%d"}] }`,
		varz.LeafNode.Port)
	server := storagetest.StartNATS(t, write(t, storagetest.PlainNATS+remote), t.TempDir())
	leaf := access.Service{URL: server.ClientURL()}
	check(t, join(t, leaf, bus.OwnerRole).Record(t.Context(), campaign, messages.LedgerJournal, reserved(1)))
}

func TestAServerThatTakesOnlySmallMessagesIsRefused(t *testing.T) {
	server := storagetest.StartNATS(t, write(t, "jetstream {}"), t.TempDir())
	_, err := storage.Join(t.Context(), access.Service{URL: server.ClientURL()}, bus.OwnerRole)
	expectError(t, err, access.ErrBad.Error(), "max_payload: 8MB")
}

func TestATraceIsOnTheBusUntilItIsDropped(t *testing.T) {
	ctx := t.Context()
	b := connect(t)
	blocks, err := b.PutTrace(ctx, campaign, 7, noise(100))
	check(t, err)
	run := &messages.RunFinished{Request: &messages.RunRequested{RunId: 7}, TraceBlocks: blocks, Records: 100}
	if got, err := b.FetchTrace(ctx, run); !slices.Equal(got, noise(100)) {
		t.Errorf("it has %d records: %v", len(got), err)
	}
	if runs, err := b.TracesOnBus(ctx, campaign); !slices.Equal(runs, []uint64{7}) {
		t.Errorf("the bus has the traces of %v: %v", runs, err)
	}
	check(t, b.DropTrace(ctx, campaign, 7))
	if _, err := b.FetchTrace(ctx, run); !errors.Is(err, bus.ErrTraceGone) {
		t.Errorf("a dropped trace gives %v", err)
	}
}
