package scheduler

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/messages"
)

// A minimiser is the source that minimises the most telling finding of each group. Only
// its results are journalled, so what is under way at a restart begins again.
type minimiser struct {
	sites *messages.SiteTable
	takes func(*messages.Finding) bool

	waiting  map[string]*messages.Finding // by group
	begun    map[string]bool              // likewise
	ready    []*minimisation              // those whose last run has come back
	inFlight map[uint64]*minimisation     // by run
	results  []*messages.Event            // that are yet to be taken
}

// A minimisation is verdict.Minimise as a coroutine, which stands still while its run is in flight.
type minimisation struct {
	next     func() (*messages.RunRequested, bool)
	stop     func()
	request  *messages.RunRequested
	sighting *messages.Sighting
	result   *messages.Minimised
}

func newMinimiser(sites *messages.SiteTable, takes func(*messages.Finding) bool) *minimiser {
	return &minimiser{
		sites: sites, takes: takes,
		waiting: map[string]*messages.Finding{}, begun: map[string]bool{}, inFlight: map[uint64]*minimisation{},
	}
}

func (m *minimiser) Notice(f *messages.Finding) {
	if !f.Shown() || !m.takes(f) || m.begun[f.Group] {
		return
	}
	// The ledger records harm again only in a plainer run.
	if head := m.waiting[f.Group]; head == nil || f.Harmful() || finding.Compare(f, head) < 0 {
		m.waiting[f.Group] = f
	}
}

// skip takes a group that needs no minimising any more.
func (m *minimiser) skip(group string) {
	m.begun[group] = true
	delete(m.waiting, group)
}

// Next returns a run of a minimisation that is under way, or else begins the most telling finding's.
func (m *minimiser) Next(d draw) *messages.RunRequested {
	if len(m.ready) == 0 && len(m.waiting) > 0 {
		head := slices.MinFunc(slices.Collect(maps.Values(m.waiting)), func(a, b *messages.Finding) int {
			return cmp.Or(finding.Compare(a, b), cmp.Compare(a.RunId, b.RunId), cmp.Compare(a.Id, b.Id))
		})
		m.skip(head.Group)
		m.ready = append(m.ready, m.begin(head))
	}
	if len(m.ready) == 0 {
		return nil
	}
	next := m.ready[0]
	m.ready = m.ready[1:]
	m.inFlight[d.run] = next
	return next.request
}

func (m *minimiser) begin(found *messages.Finding) *minimisation {
	job := &minimisation{}
	job.next, job.stop = iter.Pull(func(yield func(*messages.RunRequested) bool) {
		run := func(request *messages.RunRequested) *messages.Sighting {
			if !yield(request) {
				return nil
			}
			return job.sighting
		}
		job.result = verdict.Minimise(run, found, m.sites)
	})
	job.request, _ = job.next() // there is always a first run
	return job
}

func (m *minimiser) Learn(judged *messages.RunJudged, _ time.Time) []*messages.Event {
	m.advance(judged.Request.RunId, judged.Sighting)
	return m.takeResults()
}

func (m *minimiser) takeResults() []*messages.Event {
	results := m.results
	m.results = nil
	return results
}

func (m *minimiser) Lose(run uint64, _ bool) { m.advance(run, nil) }

// advance resumes the minimisation that a run belongs to, if any. A run that is lost saw nothing.
func (m *minimiser) advance(run uint64, sighting *messages.Sighting) {
	job := m.inFlight[run]
	if job == nil {
		return
	}
	delete(m.inFlight, run)
	job.sighting = cmp.Or(sighting, &messages.Sighting{})
	var more bool
	job.request, more = job.next()
	if more {
		m.ready = append(m.ready, job)
	} else {
		m.results = append(m.results, &messages.Event{Change: &messages.Event_RaceMinimised{RaceMinimised: job.result}})
	}
}

func (m *minimiser) Done() bool {
	return len(m.waiting)+len(m.ready)+len(m.inFlight)+len(m.results) == 0
}

func (m *minimiser) close() {
	for _, job := range slices.AppendSeq(m.ready, maps.Values(m.inFlight)) {
		job.stop()
	}
}
