package guesttest_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/actors/campaign"
	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/actors/scheduler"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/messages"
)

func identify(fs string, program *messages.Program) *messages.Campaign {
	return must(jobs.Target{FileSystem: fileSystem(fs)}.Identify(guest(), program))
}

// optionsIn returns those of a campaign in a work folder.
func optionsIn(t *testing.T, dir, fs string, program *messages.Program) campaign.Options {
	return campaign.Options{
		Settings: scheduler.Settings{Campaign: identify(fs, program), Sites: sites(), Seed: 1, Repeats: 4},
		Store:    actortest.OwnStore(t, dir), Machine: machine(t, fs), VMs: 2, MaxDisk: 10 << 30,
		Report: func(campaign.Status) {}, Warn: func(line string) { t.Error(line) },
	}
}

func options(t *testing.T, fs string, program *messages.Program) campaign.Options {
	return optionsIn(t, t.TempDir(), fs, program)
}

func findings(t *testing.T, o campaign.Options) *query.Findings {
	return must(query.ReadFindings(t.Context(), o.Store, nil, o.Campaign))
}

func TestACampaignResumes(t *testing.T) {
	o := options(t, "tmpfs", nil)
	o.VMs, o.MaxRuns = 1, 12
	o.Policy.Without = []evolve.Feature{evolve.Intrusion} // or so few runs predict no race that could be forgotten
	first := must(campaign.Run(t.Context(), o))
	known := findings(t, o).Entries
	second := must(campaign.Run(t.Context(), o))
	if first.Runs < o.MaxRuns || second.Runs < o.MaxRuns || first.Branches == 0 || len(known) == 0 ||
		second.Branches < first.Branches || second.Seeds < first.Seeds {
		t.Errorf("with %d findings, it stood at %+v, and then at %+v", len(known), first, second)
	}
	runs := first.Runs + second.Runs
	actortest.Expect(t, o.Store, "SELECT count(), uniqExact(run_id) FROM runs", fmt.Sprint(runs, "\t", runs))
	now := findings(t, o)
	for _, entry := range known {
		if len(now.Of(entry.Id)) == 0 {
			t.Errorf("%s is forgotten", entry.Title)
		}
	}
}

func TestATraceComesBackFromClickHouse(t *testing.T) {
	program := parse(busyProgram)
	o := options(t, "ext4", program)
	untilConfirmed, stop := context.WithCancel(t.Context())
	defer stop()
	o.Report = func(s campaign.Status) {
		if s.Races > 0 {
			stop()
		}
	}
	must(campaign.Run(untilConfirmed, o))

	// Runs repeat exactly, so the guest can tell what the stored trace must be.
	shown := findings(t, o).Shown()[0]
	want := newBench(t, "ext4").run(t, program, shown.Schedule)
	got := must(o.Store.DB.ArchivedTrace(t.Context(), o.Campaign.Id, shown.RunId))
	if !slices.Equal(got, want.Trace) {
		t.Fatalf("%d records came back, for %d", len(got), len(want.Trace))
	}
	all := func(*messages.Race) bool { return true }
	stored := index.NewKernel("ext4", sites()).Index(&messages.RunFinished{Request: want.Request}, got)
	before, after := racesOf(want, all), racesOf(stored, all)
	if !slices.ContainsFunc(after, func(r *messages.Race) bool { return slices.Equal(r.Functions, shown.Functions) }) ||
		!slices.EqualFunc(before, after, func(a, b *messages.Race) bool { return proto.Equal(a, b) }) {
		t.Errorf("the stored trace has %d races, and the guest's %d", len(after), len(before))
	}
}

func TestAKernelFailureIsAFindingAndTheCampaignGoesOn(t *testing.T) {
	for request, want := range map[string]struct{ outcome, title string }{
		"crash": {"crashed", "WARNING: at kernel/kcsan/planted.c"},
		"hang":  {"hung", "deadlock in run_side"},
		"spin":  {"hung", "hang: endless loop in run_side"},
	} {
		t.Run(request, func(t *testing.T) {
			o := options(t, "planted", parse(`1: getxattr(".", "`+request+`")`))
			o.Repeats, o.VMs, o.Machine.RunLimit = 2, 1, 4*time.Second
			must(campaign.Run(t.Context(), o))
			crashes := finding.Filter(findings(t, o).Entries, finding.Entry.Harmful)
			if len(crashes) != 1 {
				t.Fatalf("got %d crashes", len(crashes))
			}
			crash := crashes[0]
			if !strings.HasPrefix(crash.Title, want.title) || !strings.Contains(crash.Console, "getxattr") {
				t.Errorf("got %s:\n%s", crash.Title, crash.Console)
			}
			if crash.Minimised == nil {
				t.Error("it is not minimised")
			}
			const explored = "SELECT outcome, count() FROM runs WHERE purpose = 'explore' GROUP BY outcome"
			actortest.Expect(t, o.Store, explored, want.outcome+"\t2")
		})
	}
}

func TestATruncatedTraceIsCounted(t *testing.T) {
	writes := strings.Repeat("1: pwrite(fd, 262144, 0)\n1: ftruncate(fd, 0)\n", 400)
	o := options(t, "tmpfs", parse("1: fd = open(\"a\", O_RDWR|O_CREAT, 0644)\n"+writes))
	o.Repeats, o.VMs = 1, 1
	status := must(campaign.Run(t.Context(), o))
	if status.Incomplete == 0 {
		t.Errorf("got %+v", status)
	}
	actortest.Expect(t, o.Store, "SELECT DISTINCT outcome FROM runs", "truncated")
}
