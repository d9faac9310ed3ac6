package main

import (
	"slices"
	"testing"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/sitestat"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

func lastCampaign(b *testing.B) (*storage.Store, *messages.Campaign, *vmhost.Guest) {
	store := recordedFolder(b).open()
	campaigns := must(store.Bus.Campaigns(b.Context()))
	campaign := campaigns[len(campaigns)-1]
	host := vmhost.Host{Cache: must(vmhost.DefaultCache()), Progress: func(string) {}}
	return store, campaign, must(host.Guest(campaign))
}

// BenchmarkReplays runs each shown race ten times in a new QEMU, and compares each trace with the stored one.
func BenchmarkReplays(b *testing.B) {
	store, campaign, guest := lastCampaign(b)
	ctx, byRun := b.Context(), map[uint64][]finding.Entry{}
	races := finding.Filter(must(query.ReadFindings(ctx, store, nil, campaign)).Shown(),
		func(e finding.Entry) bool { return !e.Harmful() })
	for _, race := range races {
		byRun[race.RunId] = append(byRun[race.RunId], race)
	}
	target := must(jobs.NewTarget(must(vmhost.Builtin().Recall(campaign)), campaign.Ageing))
	vm := must(must(guest.Machine(ctx, target.FileSystem)).Start(ctx))
	defer vm.Close()
	for run, races := range byRun {
		stored := must(store.DB.ArchivedTrace(ctx, campaign.Id, run))
		for range 10 {
			result := must(vm.Run(ctx, must(corpus.Flatten(races[0].Program)), races[0].Schedule))
			for _, race := range races {
				if !slices.Equal(result.Trace, stored) ||
					result.Trace[race.Race.Second.Seq].PC != trace.PC(race.Race.Second.Pc) {
					b.Errorf("race %s of run %d has another trace", race.Id, run)
				}
			}
		}
	}
	b.ReportMetric(float64(len(races)), "races")
	b.ReportMetric(float64(len(byRun)), "runs")
}

// BenchmarkHost gives twenty stored traces to each step that the host takes on one core.
func BenchmarkHost(b *testing.B) {
	store, campaign, guest := lastCampaign(b)
	var traces []trace.Trace
	records := 0
	for run := uint64(100); len(traces) < 20 && run < 1000; run += 3 {
		if t := must(store.DB.ArchivedTrace(b.Context(), campaign.Id, run)); len(t) > 0 && t.Validate() == nil {
			traces, records = append(traces, t), records+len(t)
		}
	}
	kernel := index.NewKernel(campaign.Fs, must(guest.Sites()))
	for _, step := range []struct {
		name string
		take func(trace.Trace)
	}{
		{"transfer", func(t trace.Trace) { _ = must(trace.Decode(trace.Encode(t), len(t))).Validate() }},
		{"coverage", func(t trace.Trace) { coverage.Of(t) }},
		{"check", func(t trace.Trace) {
			analysis.Check(kernel.Index(nil, t), func(*messages.Finding) bool { return false })
		}},
		{"site stats", func(t trace.Trace) { sitestat.Count(kernel.Index(nil, t)) }},
	} {
		b.Run(step.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				for _, t := range traces {
					step.take(t)
				}
			}
			b.ReportMetric(float64(b.N*records)/b.Elapsed().Seconds()/1e6, "Mrecords/s")
		})
	}
}
