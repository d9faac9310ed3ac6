package web

import (
	"cmp"
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// A metric has one value for each campaign. Their names are a contract.
type metric struct {
	name, help string
	kind       prometheus.ValueType
	value      func(standing) float64
}

var metrics = []metric{
	{"runs_total", "Runs that are stored.", prometheus.CounterValue, func(s standing) float64 { return float64(s.Totals.Runs) }},
	{"kernel_failures_total", "Runs in which the kernel crashed or hung.", prometheus.CounterValue, func(s standing) float64 { return float64(s.Totals.Failures) }},
	{"set_aside_total", "Messages that always failed.", prometheus.CounterValue, func(s standing) float64 { return float64(s.Totals.Aside) }},
	{"branch_edges", "Branch edges covered.", prometheus.GaugeValue, func(s standing) float64 { return float64(s.Totals.Branches) }},
	{"alias_pairs", "Alias pairs covered.", prometheus.GaugeValue, func(s standing) float64 { return float64(s.Totals.Aliases) }},
	{"corpus_seeds", "Seeds in the corpus.", prometheus.GaugeValue, func(s standing) float64 { return float64(s.Totals.Seeds) }},
	{"races_confirmed", "Confirmed races that no rule hides.", prometheus.GaugeValue, func(s standing) float64 { return float64(s.Totals.Confirmed) }},
	{"races_predicted", "Races that are only predicted, and that no rule hides.", prometheus.GaugeValue, func(s standing) float64 { return float64(s.Totals.Predicted) }},
	{"coordinator_up", "1 if the campaign has a coordinator.", prometheus.GaugeValue, func(s standing) float64 { return one[s.Coordinator != nil] }},
	{"paused", "1 if it waits for a worker or for disk space.", prometheus.GaugeValue, func(s standing) float64 { return one[s.State() == "paused"] }},
	{"vms", "VMs that run for it.", prometheus.GaugeValue, func(s standing) float64 { return float64(s.Coordinator.GetHealth().GetVms()) }},
	{"stored_bytes", "The size of the whole store, as its coordinator sees it.", prometheus.GaugeValue, func(s standing) float64 { return float64(s.Coordinator.GetHealth().GetStoredBytes()) }},
}

var one = map[bool]float64{true: 1}

// scraped is one scrape's values, as a prometheus.Collector.
type scraped []prometheus.Metric

func (s scraped) Describe(chan<- *prometheus.Desc) {}

func (s scraped) Collect(to chan<- prometheus.Metric) {
	for _, m := range s {
		to <- m
	}
}

func (s Site) scrape(ctx context.Context) (scraped, error) {
	campaigns, campaignsErr := s.standings(ctx)
	workers, workersErr := s.Store.Workers(ctx)
	all := scraped{prometheus.MustNewConstMetric(prometheus.NewDesc("fsrace_workers", "Hosts that lend VMs.", nil, nil), prometheus.GaugeValue, float64(len(workers)))}
	for _, m := range metrics {
		description := prometheus.NewDesc("fsrace_"+m.name, m.help, []string{"campaign", "fs"}, nil)
		for _, c := range campaigns {
			all = append(all, prometheus.MustNewConstMetric(description, m.kind, m.value(c), c.Id, c.Fs))
		}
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
