// Package scheduler is the actor that chooses what runs next. It draws from weighted sources: of
// programs to explore, gaps to intrude in, predictions to confirm, collisions to try, and findings to minimise.
package scheduler

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fsrace/fsrace/actors/ledger"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/focus"
	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/messages"
)

const (
	// Run ids are journalled in blocks, so that the journal grows with discoveries and not with runs.
	reservation = 256

	// A request is durable, so one that goes unanswered for this long has met with a
	// fault of ours, or waits for a worker. Its place is given to a new one.
	abandonAfter = 5 * time.Minute

	// The user waits for a campaign's first findings, so this many runs are answered one by one.
	promptRuns = 32
)

// Settings say what a campaign explores.
type Settings struct {
	Campaign *messages.Campaign // it has the one program or the workload, if there is one
	Sites    *messages.SiteTable
	Seed     uint64
	Policy   evolve.Policy
	Focus    *focus.Focus // if set, what it excludes is not confirmed, tried or minimised
	MaxRuns  int          // after how many it ends, once those in flight are finished too; 0 for no limit

	// For one program or a workload.
	Repeats    int                // how many schedules to try it under
	First      *messages.Schedule // if set, the first of them
	MaxRecords uint64             // how far to follow a workload; 0 for as far as the guest can count
}

// A Scheduler is a fold over a campaign's journals. It has no clock and does no I/O.
type Scheduler struct {
	Siblings ledger.Ledger // what has happened in it is not confirmed again

	settings Settings
	ledger   ledger.Ledger
	reserved uint64
	learnt   *messages.Learning
	setAside int
	found    *messages.Finding // that meets the focus

	mix           mix
	sources       []source
	evolution     *evolve.Evolution
	confirmations *confirmations // of races
	provocations  *confirmations // of harm
	sweeps        *sweeps
	minimisers    []*minimiser
	windows       *windows

	// Of this process only. Runs in flight from an earlier one are judged like
	// any other, and the confirmations among them are at worst tried twice.
	next     uint64
	answered int
	flights  map[uint64]time.Time // when each was asked for
}

// New returns a Scheduler that has seen no event.
func New(settings Settings) (*Scheduler, error) {
	if settings.Focus != nil {
		settings.Policy.Focus, settings.Policy.FocusCode = settings.Focus.HasSite, settings.Focus.Code()
	}
	evolution, err := evolve.New(settings.Policy)
	if err != nil {
		return nil, err
	}
	s := &Scheduler{settings: settings, evolution: evolution, flights: map[uint64]time.Time{}}
	s.confirmations = newConfirmations(&s.ledger, &s.Siblings, settings.Focus, isRace)
	if settings.Campaign.Program != nil { // the user waits for the end
		s.confirmations.takes, s.confirmations.oneProgram = race.MayBeShown, true
	}
	s.provocations = newConfirmations(&s.ledger, &s.Siblings, settings.Focus, isHarm)
	s.sweeps = newSweeps(s.happened, settings.Focus == nil)
	s.mix = s.compose()
	for _, share := range s.mix {
		for _, source := range share.sources {
			if !slices.Contains(s.sources, source) {
				s.sources = append(s.sources, source)
			}
		}
	}
	return s, nil
}

// compose is the whole policy of what runs for how much of the time.
func (s *Scheduler) compose() mix {
	confirm, sweep, trial := s.confirmations, s.sweeps, newTrials(&s.ledger)
	switch campaign := s.settings.Campaign; {
	case campaign.Workload != "":
		// A window has no end at which to compare results or to check the image, so there are no trials.
		s.windows = newWindows(s.settings)
		return mix{newShare(weights{1, 1, 1},
			s.windows, &betweenWindows{s.provocations, s.windows}, &betweenWindows{confirm, s.windows})}
	case campaign.Program != nil:
		m := mix{
			newShare(weights{4, 4, 4}, s.minimiser(isHarm)),
			newShare(weights{6, 3, 1}, &repeats{settings: s.settings}),
			newShare(weights{5, 8, 10}, confirm, trial),
			newShare(weights{1, 1, 1}, trial, confirm),
		}
		if s.settings.Policy.Intrudes() {
			reorder := reorderings{reordering: evolve.NewReordering(campaign.Program)}
			m = append(m, newShare(weights{24, 24, 24}, s.provocations, reorder))
		}
		return m
	}
	explore := &exploration{evolution: s.evolution, confirmations: confirm}
	if !s.settings.Focus.WantsRaces() && s.settings.Policy.Intrudes() {
		// Races get a tenth of the time at first. Their runs seldom show harm, so that fades once most races are known.
		return s.withHarm(5, mix{
			newShare(weights{3, 2, 1}, explore),
			newShare(weights{3, 6, 8}, confirm, sweep),
			newShare(weights{2, 1, 1}, trial, s.minimiser(isRace), sweep),
		}.fading())
	}
	// A patch may bring a race as well as harm, so races get a quarter.
	return s.withHarm(2, mix{
		newShare(weights{6, 3, 1}, explore),
		newShare(weights{3, 5, 5}, sweep, confirm, trial),
		newShare(weights{0, 3, 5}, confirm, trial),
		newShare(weights{2, 0, 0}, s.minimiser(isRace), sweep, confirm, trial),
		newShare(weights{1, 1, 1}, trial, confirm),
	})
}

// withHarm adds the search for harm to that for races, with its weights multiplied.
func (s *Scheduler) withHarm(times int, forRaces mix) mix {
	share := func(weight int, sources ...source) *share {
		return newShare(weights{weight, weight, weight}, sources...)
	}
	if !s.settings.Policy.Intrudes() || s.settings.Focus.IsReport() {
		return append(forRaces, share(4, s.minimiser(isHarm)))
	}
	shared := evolving{evolution: s.evolution}
	scout := &scouts{shared, map[uint64]bool{}}
	return append(forRaces,
		share(3*times, s.minimiser(isHarm)),
		share(5*times, intrusions{shared}, scout),
		share(7*times, variations{shared}, scout),
		share(3*times, scout),
		share(times, s.provocations))
}

func isHarm(f *messages.Finding) bool { return f.Harmful() }
func isRace(f *messages.Finding) bool { return !f.Harmful() }

func (s *Scheduler) minimiser(takes func(*messages.Finding) bool) *minimiser {
	m := newMinimiser(s.settings.Sites, takes)
	s.minimisers = append(s.minimisers, m)
	return m
}

func (s *Scheduler) pressure() pressure {
	switch urgent := s.confirmations.urgent(); {
	case s.settings.Focus != nil || urgent <= 4: // what is in focus has to be found first
		return few
	case urgent <= 20:
		return some
	default:
		return many
	}
}

func (s *Scheduler) happened(id string) bool { return s.ledger.Happened(id) || s.Siblings.Happened(id) }

// Progress is how a scheduler stands.
type Progress struct {
	Seeds    int
	SetAside int               // messages that always failed
	Found    *messages.Finding // the one that the campaign was to find, once it has happened
}

// Progress takes no time.
func (s *Scheduler) Progress() Progress { return Progress{s.evolution.Len(), s.setAside, s.found} }

// ExploresWindow reports whether a run is the window of a workload that is in flight.
func (s *Scheduler) ExploresWindow(run uint64) bool {
	return s.windows != nil && s.windows.isInFlight(run)
}

// Done reports whether nothing is left to run, which only a campaign of one program comes to.
func (s *Scheduler) Done() bool {
	return len(s.flights) == 0 && !slices.ContainsFunc(s.sources, func(source source) bool { return !source.Done() })
}

// Close ends the minimisations that are under way.
func (s *Scheduler) Close() {
	for _, m := range s.minimisers {
		m.close()
	}
}

// Apply records what did happen. The ledger's journal must be applied up to
// where it stood when an event of the scheduler's was written.
func (s *Scheduler) Apply(event *messages.Event) {
	s.ledger.Apply(event)
	switch change := event.Change.(type) {
	case *messages.Event_RunsReserved:
		s.reserved = change.RunsReserved.Limit
	case *messages.Event_LearningSaved:
		s.learnt = change.LearningSaved
	case *messages.Event_SeedAdded:
		s.evolution.Add(change.SeedAdded)
	case *messages.Event_GapsFound:
		s.evolution.Recall(change.GapsFound)
	case *messages.Event_ConfirmationTried:
		s.confirmations.countTries(change.ConfirmationTried.Predictions)
		s.provocations.countTries(change.ConfirmationTried.Predictions)
	case *messages.Event_SetAside:
		s.setAside++
		s.lose(change.SetAside.RunId, true)
	case *messages.Event_RaceMinimised:
		for _, m := range s.minimisers {
			m.skip(change.RaceMinimised.Smallest().GetGroup())
		}
	default:
		s.notice(event.Finding())
	}
}

// notice passes over a kind that a newer fsrace has recorded, since only its oracle can plan runs for it.
func (s *Scheduler) notice(f *messages.Finding) {
	if f == nil || !analysis.Knows(f.Kind) {
		return
	}
	if s.settings.Focus.Excludes(f) {
		s.confirmations.changed = true // it may still settle a prediction that is in focus
		return
	}
	if s.found == nil && s.settings.Focus.IsMetBy(f) {
		s.found = f
	}
	for _, source := range s.sources {
		source.Notice(f)
	}
}

// Resume comes once the journals are applied. The run ids below spent are in use, even if the journal does not say so.
func (s *Scheduler) Resume(spent uint64) {
	s.reserved = max(s.reserved, spent)
	s.next = max(s.reserved, 1)
	if s.learnt != nil {
		s.evolution.Restore(s.learnt.Evolution)
		s.sweeps.restore(s.learnt.Sweeps)
	}
}

// Save returns the event that keeps for the next Resume what has been learnt.
func (s *Scheduler) Save() *messages.Event {
	learning := &messages.Learning{Evolution: s.evolution.Save(), Sweeps: s.sweeps.save()}
	return &messages.Event{Change: &messages.Event_LearningSaved{LearningSaved: learning}}
}

// Reserve returns the event that spends more run ids, if Plan may need them for a window of runs in flight.
func (s *Scheduler) Reserve(window int) []*messages.Event {
	if s.next+uint64(window) < s.reserved {
		return nil
	}
	reserved := &messages.RunsReserved{Limit: s.reserved + uint64(max(reservation, 2*window))}
	return []*messages.Event{{Change: &messages.Event_RunsReserved{RunsReserved: reserved}}}
}

// Expire gives up on the runs that have been in flight for too long. It returns what came of those, and of the ones
// that were set aside. Like Learn, it answers only once.
func (s *Scheduler) Expire(now time.Time) (events []*messages.Event) {
	for run, asked := range s.flights {
		if now.Sub(asked) > abandonAfter {
			s.lose(run, false)
		}
	}
	for _, m := range s.minimisers {
		events = append(events, m.takeResults()...)
	}
	return events
}

// Plan returns the runs that fill the window, once Reserve's events are applied.
func (s *Scheduler) Plan(window int, now time.Time) (requests []*messages.RunRequested) {
	for len(s.flights) < window {
		request := s.mix.next(draw{s.next, now, rand.New(rand.NewPCG(s.settings.Seed, s.next))}, s.pressure())
		if request == nil {
			break
		}
		request.RunId, request.CanWait = s.next, s.Gathers() && request.Quarry == nil
		requests = append(requests, request)
		s.flights[s.next] = now
		s.next++
	}
	return requests
}

// Gathers reports whether runs may wait for each other to be stored together. One program's runs follow from each
// other's answers, as a minimiser's do, and many runs in flight would take a campaign far past its last.
func (s *Scheduler) Gathers() bool {
	campaign := s.settings.Campaign
	nearsEnd := s.settings.MaxRuns > 0 && s.answered+2*len(s.flights) >= s.settings.MaxRuns
	return campaign.Program == nil && campaign.Workload == "" && s.answered >= promptRuns && !nearsEnd
}

// Answered returns how many runs it has learnt from.
func (s *Scheduler) Answered() int { return s.answered }

// InFlight returns how many runs are asked for and not answered.
func (s *Scheduler) InFlight() int { return len(s.flights) }

// Learn takes a run out of flight, and returns what came of it. It answers only once.
func (s *Scheduler) Learn(judged *messages.RunJudged, now time.Time) (events []*messages.Event) {
	delete(s.flights, judged.Request.RunId)
	s.answered++
	s.mix.land(judged.Request.RunId, judged.Records+judged.Reruns*overhead)
	for _, source := range s.sources {
		events = append(events, source.Learn(judged, now)...)
	}
	return events
}

func (s *Scheduler) lose(run uint64, setAside bool) {
	delete(s.flights, run)
	s.mix.land(run, 0)
	for _, source := range s.sources {
		source.Lose(run, setAside)
	}
}
