package web

import (
	"cmp"
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/fsrace/fsrace/actors/query"
)

// metricsOf returns a campaign's. Their names are a contract.
func metricsOf(s query.Standing) (all scraped) {
	add := func(kind prometheus.ValueType, name, help string, value uint64) {
		description := prometheus.NewDesc("fsrace_"+name, help, []string{"campaign", "fs"}, nil)
		all = append(all, prometheus.MustNewConstMetric(description, kind, float64(value), s.Id, s.Fs))
	}
	const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue
	one, health := map[bool]uint64{true: 1}, s.Coordinator.GetHealth()
	add(counter, "runs_total", "Runs that are stored.", s.Totals.Runs)
	add(counter, "kernel_failures_total", "Runs in which the kernel crashed or hung.", s.Totals.Failures)
	add(counter, "set_aside_total", "Messages that always failed.", s.Totals.Aside)
	add(gauge, "branch_edges", "Branch edges covered.", s.Totals.Branches)
	add(gauge, "alias_pairs", "Alias pairs covered.", s.Totals.Aliases)
	add(gauge, "forced_orders", "Forced orders covered.", s.Totals.Orders)
	add(gauge, "corpus_seeds", "Seeds in the corpus.", s.Totals.Seeds)
	add(gauge, "harmful_findings", "Findings that have happened, and are no data races.", s.Totals.Harm)
	add(gauge, "races_confirmed", "Confirmed races that no rule hides.", s.Totals.Confirmed)
	add(gauge, "races_predicted", "Races that are only predicted, and that no rule hides.", s.Totals.Predicted)
	add(gauge, "coordinator_up", "1 if the campaign has a coordinator.", one[s.Coordinator != nil])
	add(gauge, "paused", "1 if it waits for a worker or for disk space.", one[s.State() == "paused"])
	add(gauge, "vms", "VMs that run for it.", uint64(health.GetVms()))
	add(gauge, "stored_bytes", "The size of the whole store, as its coordinator sees it.", health.GetStoredBytes())
	return all
}

// scraped is one scrape's values, as a prometheus.Collector.
type scraped []prometheus.Metric

func (s scraped) Describe(chan<- *prometheus.Desc) {}

func (s scraped) Collect(to chan<- prometheus.Metric) {
	for _, m := range s {
		to <- m
	}
}

func (s Site) scrape(ctx context.Context) (scraped, error) {
	campaigns, campaignsErr := query.ReadStandings(ctx, s.Store)
	workers, workersErr := s.Store.Bus.Workers(ctx)
	description := prometheus.NewDesc("fsrace_workers", "Hosts that lend VMs.", nil, nil)
	all := scraped{prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(len(workers)))}
	for _, campaign := range campaigns {
		all = append(all, metricsOf(campaign)...)
	}
	return all, cmp.Or(campaignsErr, workersErr)
}

func (s Site) metrics() http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		values, err := s.scrape(r.Context())
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		registry := prometheus.NewRegistry()
		registry.MustRegister(values)
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	}
}
