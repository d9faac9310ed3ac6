// Package scheduler chooses what runs next: a program to explore, a prediction
// to confirm, or a collision to try in both orders. It is a fold over the
// scheduler's and the ledger's journals.
package scheduler

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/fsrace/fsrace/actors/internal/ledger"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
)

const (
	// Run ids are journalled in blocks, so that the journal grows with
	// discoveries and not with runs.
	reservation = 256

	// A request is durable, so one that goes unanswered for this long has met with a
	// fault of ours, or waits for a worker. Its place is given to a new one.
	abandonAfter = 5 * time.Minute
)

// Config is what a campaign's scheduler is told as it starts.
type Config struct {
	Seed       uint64
	Window     int                // runs in flight
	Program    *messages.Program  // if set, the only program
	Repeats    int                // how many schedules to try it under
	First      *messages.Schedule // if set, the first of them
	MaxRecords uint64             // if not 0, the program is a workload, which is followed no further than this
	Spent      uint64             // the run ids below it are in use, even if the journal does not say so

	Evolution *corpus.Evolution // with no seeds
	Elsewhere *ledger.Ledger    // if set, what has collided in it is not confirmed again
	Focus     *analysis.Focus   // if set, races outside it are not confirmed, tried or minimised
}

// A Scheduler has no clock and does no I/O.
type Scheduler struct {
	config Config

	// From the journals.
	reserved uint64
	ledger   ledger.Ledger
	backlog  backlog
	docket   docket
	workshop workshop
	setAside int
	found    *messages.Race // that meets the focus

	// Of this process only. Runs in flight from an earlier one are judged like
	// any other, and the confirmations among them are at worst tried twice.
	next     uint64
	explored int
	tour     tour
	sweeper  sweeper
	flights  map[uint64]flight
}

type flight struct {
	sent        time.Time
	predictions []*prediction
}

// New returns a Scheduler that has seen no event.
func New(config Config) *Scheduler {
	config.Elsewhere = cmp.Or(config.Elsewhere, &ledger.Ledger{})
	return &Scheduler{config: config, backlog: newBacklog(), workshop: newWorkshop(), flights: map[uint64]flight{}}
}

// Seeds is the size of the corpus.
func (s *Scheduler) Seeds() int { return s.config.Evolution.Len() }

// SetAside counts the messages that always failed.
func (s *Scheduler) SetAside() int { return s.setAside }

// Found returns the race that the campaign was to find, once it has collided.
func (s *Scheduler) Found() *messages.Race { return s.found }

// Tours reports whether a run is the window of a workload that is in flight.
func (s *Scheduler) Tours(run uint64) bool { return run != 0 && run == s.tour.run }

// Close ends the minimisations that are under way.
func (s *Scheduler) Close() { s.workshop.close() }

// Resize changes the window, as VMs come and go.
func (s *Scheduler) Resize(window int) { s.config.Window = window }

// Apply records what did happen. The ledger's journal must be applied up to
// where it stood when an event of the scheduler's was written.
func (s *Scheduler) Apply(event *messages.Event) {
	s.ledger.Apply(event)
	if race := event.Race(); race != nil && s.config.Focus.Excludes(race) {
		s.backlog.changed = s.backlog.changed || race.Confirmed
		return
	}
	switch change := event.Change.(type) {
	case *messages.Event_RunsReserved:
		s.reserved = change.RunsReserved.Limit
	case *messages.Event_SeedAdded:
		s.config.Evolution.Add(change.SeedAdded)
	case *messages.Event_ConfirmationTried:
		s.backlog.tried(change.ConfirmationTried.Predictions)
	case *messages.Event_RacePredicted:
		s.config.Evolution.Notice(change.RacePredicted)
		if !s.config.Elsewhere.Settled(analysis.VariantOf(change.RacePredicted)) {
			s.backlog.add(change.RacePredicted, s.closeness(change.RacePredicted))
		}
	case *messages.Event_SetAside:
		s.setAside++
		// It counts as a try, or a confirmation or a window that always fails would be asked for without end.
		if s.Tours(change.SetAside.RunId) {
			s.tour = tour{cutShort: true}
		}
		s.backlog.tried(s.abandon(change.SetAside.RunId, time.Time{}))
	case *messages.Event_RaceConfirmed:
		s.config.Evolution.Notice(change.RaceConfirmed)
		s.backlog.collided(change.RaceConfirmed)
		if s.found == nil && s.config.Focus.IsMetBy(change.RaceConfirmed) {
			s.found = change.RaceConfirmed
		}
		// A window has no end at which to compare results or to check the image.
		if s.config.MaxRecords == 0 {
			s.docket.add(change.RaceConfirmed)
		}
		s.workshop.add(change.RaceConfirmed)
	case *messages.Event_RaceMinimised:
		s.workshop.done[change.RaceMinimised.Race.GetFinding()] = true
	}
}

func (s *Scheduler) closeness(race *messages.Race) int {
	if s.config.Focus == nil {
		return 0
	}
	return s.config.Focus.Closeness(race)
}

// Settle takes a run out of flight, and returns what came of it.
func (s *Scheduler) Settle(judged *messages.RunJudged, now time.Time) (events []*messages.Event) {
	run := judged.Request.RunId
	if aimed := s.land(run, now); len(aimed) > 0 {
		tried := &messages.ConfirmationTried{RunId: run, Predictions: aimed}
		events = append(events, &messages.Event{Change: &messages.Event_ConfirmationTried{ConfirmationTried: tried}})
	}
	if minimised := s.workshop.learn(run, judged.Sighting); minimised != nil {
		events = append(events, &messages.Event{Change: &messages.Event_RaceMinimised{RaceMinimised: minimised}})
	}
	if s.config.Focus == nil {
		s.sweeper.add(judged)
	}
	if s.tour.learn(judged, s.config.MaxRecords); judged.Request.Purpose() != messages.Explore || s.config.Program != nil {
		return events
	}
	for _, seed := range s.config.Evolution.Learn(judged) {
		events = append(events, &messages.Event{Change: &messages.Event_SeedAdded{SeedAdded: seed}})
	}
	return events
}

func (s *Scheduler) land(run uint64, now time.Time) (aimed []*messages.Prediction) {
	for _, p := range s.flights[run].predictions {
		p.land(now)
		aimed = append(aimed, p.name())
	}
	delete(s.flights, run)
	return aimed
}

func (s *Scheduler) abandon(run uint64, now time.Time) (aimed []*messages.Prediction) {
	s.config.Evolution.Forget(run)
	s.workshop.lose(run)
	s.tour.lose(run)
	return s.land(run, now)
}

// Reserve returns the event that spends more run ids, if Plan may soon need them.
func (s *Scheduler) Reserve() []*messages.Event {
	if s.next != 0 && s.next+uint64(s.config.Window) <= s.reserved {
		return nil
	}
	// The ids that an earlier process reserved may be in use.
	spent := max(s.reserved, s.config.Spent)
	s.next = cmp.Or(s.next, spent, 1)
	reserved := &messages.RunsReserved{Limit: spent + uint64(max(reservation, 2*s.config.Window))}
	return []*messages.Event{{Change: &messages.Event_RunsReserved{RunsReserved: reserved}}}
}

// Plan returns the runs that fill the window, once Reserve's events are applied.
func (s *Scheduler) Plan(now time.Time) (requests []*messages.RunRequested) {
	for run, f := range s.flights {
		if now.Sub(f.sent) > abandonAfter {
			s.abandon(run, now)
		}
	}
	for ; len(s.flights) < s.config.Window; s.next++ {
		request, aimed := s.choose(now)
		if request == nil {
			break
		}
		request.RunId, s.flights[s.next] = s.next, flight{now, aimed}
		requests = append(requests, request)
	}
	return requests
}

// exploreEvery gives confirmations most runs while the user waits for any: a race is
// of use only once it has collided, and they find further races on their way.
func (s *Scheduler) exploreEvery() uint64 {
	switch urgent := s.backlog.urgent; {
	case s.config.Focus != nil: // what the user waits for has to be found first
		return 2
	case urgent > 20:
		return 12
	case urgent > 4:
		return 4
	default:
		return 2
	}
}

// choose makes one run in twelve a trial, and up to five sweeps. Two minimise, unless the user
// waits for many confirmations or has given the program. A share with nothing to do goes to the others.
func (s *Scheduler) choose(now time.Time) (*messages.RunRequested, []*prediction) {
	s.backlog.review(&s.ledger)
	if s.config.MaxRecords > 0 {
		return s.follow(now)
	}
	if s.next%6 == 5 && s.backlog.urgent <= 4 && s.config.Program == nil {
		if request := s.workshop.next(s.config.Seed, s.next); request != nil {
			return request, nil
		}
	}
	mayConfirm := s.next%s.exploreEvery() != 0 || s.exhausted()
	if mayConfirm && s.next%2 == 1 && s.next%12 != 1 {
		if request := s.sweeper.next(s.collided); request != nil {
			return request, nil
		}
	}
	if mayConfirm && s.next%12 != 1 {
		if request, aimed := s.confirmation(now); request != nil {
			return request, aimed
		}
	}
	if mayConfirm {
		if request := s.docket.next(&s.ledger); request != nil {
			return request, nil
		}
		if request, aimed := s.confirmation(now); request != nil {
			return request, aimed
		}
	}
	if s.exhausted() {
		return nil, nil
	}
	s.explored++
	random := rand.New(rand.NewPCG(s.config.Seed, s.next))
	switch {
	case s.config.Program == nil:
		return s.explore(random), nil
	case s.explored == 1 && s.config.First != nil:
		return &messages.RunRequested{Program: s.config.Program, Schedule: s.config.First}, nil
	default:
		return &messages.RunRequested{Program: s.config.Program, Schedule: corpus.Delays(random)}, nil
	}
}

// explore lays an ambush in every other run that has delays and no holds.
func (s *Scheduler) explore(random *rand.Rand) *messages.RunRequested {
	request := s.config.Evolution.Next(random, s.next)
	if schedule := request.Schedule; s.explored%2 == 0 && schedule.MeanGap > 0 && len(schedule.Holds) == 0 {
		schedule.Holds = s.backlog.ambush()
		request.Survey = request.Survey && len(schedule.Holds) == 0 // a reversal repeats a run that held nothing
	}
	return request
}

func (s *Scheduler) collided(race string) bool {
	return s.ledger.Collided(race) || s.config.Elsewhere.Collided(race)
}

func (s *Scheduler) confirmation(now time.Time) (*messages.RunRequested, []*prediction) {
	schedule, aimed := s.backlog.next(now)
	if len(aimed) == 0 {
		return nil, nil
	}
	// A first try is brief. A workload's seqs count from the start of their window.
	for _, p := range aimed {
		if p.tries == 0 && s.config.MaxRecords == 0 {
			schedule.Deadline = max(schedule.Deadline, analysis.Deadline(p.race.Second.Seq))
		}
	}
	return &messages.RunRequested{Program: aimed[0].race.Program, Schedule: schedule}, aimed
}

func (s *Scheduler) exhausted() bool {
	return s.config.Program != nil && s.tour.schedule == nil && (s.explored >= s.config.Repeats || s.tour.cutShort)
}

// Idle reports whether a campaign of one program has nothing left to run.
func (s *Scheduler) Idle() bool {
	s.backlog.review(&s.ledger)
	s.docket.prune(&s.ledger)
	return s.exhausted() && len(s.flights)+len(s.backlog.waiting)+len(s.docket.waiting) == 0
}
