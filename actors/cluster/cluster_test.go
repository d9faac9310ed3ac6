package cluster_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/actors/cluster"
	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/lease"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/vmhost"
)

func TestMain(m *testing.M) { actortest.Main(m) }

func claim(t *testing.T, entry *messages.Coordinator) {
	b := actortest.Store().Bus
	actortest.Check(t, b.Claim(t.Context(), entry))
	t.Cleanup(func() { actortest.Check(t, b.Resign(context.Background(), entry)) })
}

func workerOptions(t *testing.T) cluster.WorkerOptions {
	roles := actortest.Must(actortest.Store().ListenNATS(t.Context(), access.Listen{Address: "127.0.0.1:0"}))
	b := actortest.Must(storage.Join(t.Context(), roles.Worker, bus.WorkerRole))
	t.Cleanup(b.Close)
	return cluster.WorkerOptions{
		Bus: b, Host: vmhost.Host{Cache: t.TempDir(), Progress: func(string) {}}, Catalog: vmhost.Builtin(), VMs: 3,
		Report: func(*messages.Worker) {}, Warn: func(string) {},
	}
}

func TestAWorkerOfAnotherVersionIsRefused(t *testing.T) {
	claim(t, &messages.Coordinator{Campaign: actortest.NewCampaign(), Process: &messages.Process{Version: "v0.0.1"}})
	ctx, stop := context.WithTimeout(t.Context(), actortest.Patience)
	defer stop()
	err := cluster.Work(ctx, workerOptions(t))
	if !errors.Is(err, cluster.ErrOtherVersion) || !strings.Contains(err.Error(), "v0.0.1") {
		t.Errorf("got %v", err)
	}
}

func TestAWorkerTakesBackItsVMsFromACampaignThatFailsAndLeavesTheRoster(t *testing.T) {
	o, campaign := workerOptions(t), actortest.NewCampaign()
	claim(t, &messages.Coordinator{Campaign: campaign, Process: lease.NewProcess(), Machine: &messages.MachineSpec{}})
	ctx, stop := context.WithTimeout(t.Context(), actortest.Patience)
	defer stop()
	var lent []uint32
	var warnings string
	o.Warn = func(line string) { warnings += line }
	o.Report = func(entry *messages.Worker) {
		lent = append(lent, entry.Lent[campaign.Id])
		if entry.Lent[campaign.Id] == 0 {
			stop()
		}
	}
	actortest.Check(t, cluster.Work(ctx, o))
	if !slices.Equal(slices.Compact(lent), []uint32{3, 0}) || !strings.Contains(warnings, "fails on this host") {
		t.Errorf("it lends %v, and warns: %s", lent, warnings)
	}
	if left := actortest.Must(actortest.Store().Bus.Workers(t.Context())); len(left) > 0 {
		t.Errorf("the roster still has %v", left)
	}
}

func TestAHeartbeatWritesItsEntryCountsWorkersAndEndsWithItsLease(t *testing.T) {
	ctx, store, campaign := t.Context(), actortest.Store(), actortest.NewCampaign()
	held := actortest.Must(lease.Take(ctx, store, campaign))
	defer held.Release()
	worker := &messages.Worker{Process: lease.NewProcess(), Lent: map[string]uint32{campaign.Id: 2, "another": 5}}
	actortest.Check(t, store.Bus.Enlist(ctx, worker))
	defer func() { actortest.Check(t, store.Bus.Leave(ctx, worker)) }()

	parent := actortest.Spawn(t, cluster.HeartbeatConfig{Bus: store.Bus, Lease: held}.New)
	if got := actortest.Hear[cluster.Present](t, parent); got != (cluster.Present{Workers: 1, LentVMs: 2}) {
		t.Errorf("got %+v", got)
	}
	entry := held.Entry()
	entry.Machine = &messages.MachineSpec{}
	parent.Send(entry)
	actortest.Eventually(t, "the roster offers the machine", func() bool {
		return actortest.Must(store.Bus.Holder(ctx, campaign.Id)).Machine != nil
	})

	usurper := &messages.Coordinator{Campaign: campaign, Process: lease.NewProcess(), WorkFolder: "another"}
	actortest.Eventually(t, "another has the lease between two beats", func() bool {
		return store.Bus.Resign(ctx, entry) == nil && store.Bus.Claim(ctx, usurper) == nil
	})
	if err := actortest.Hear[mailbox.ChildStopped](t, parent).Err; !errors.Is(err, bus.ErrBusy) {
		t.Errorf("got %v", err)
	}
	actortest.Check(t, store.Bus.Resign(ctx, usurper))
}
