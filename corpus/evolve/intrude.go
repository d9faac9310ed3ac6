package evolve

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/messages"
)

const (
	// After this long, the journals' and the flusher's timers have fired, and every grace period has ended.
	lingerUS = 35_000_000
	// A second park is for a call that had to wait for the first.
	maxParks = 2
	// With this, I/O mostly completes after its submitter has gone on, and with the usual latency before.
	slowDiskUS = 400
)

// inTurn returns a schedule with no delays. Most runs in turn skip the unmount, which may cost more than their calls.
func inTurn(random *rand.Rand) *messages.Schedule {
	return &messages.Schedule{
		InTurn: true, SkipsUnmount: random.IntN(8) > 0, DiskLatencyUs: uint32(random.IntN(2) * slowDiskUS),
	}
}

// thoroughly has all witnesses judge a run, with one power cut.
func thoroughly(seed uint64) *messages.Inspection {
	return &messages.Inspection{Thorough: true, Cuts: 1, CutSeed: seed}
}

// Intrude returns the run of an id that parks a call in the most promising gap, or nil if scouts must come first.
func (e *Evolution) Intrude(random *rand.Rand, run uint64) *messages.RunRequested {
	if e.searches() {
		return nil
	}
	focus := e.gaps.drawRole(random)
	next := e.gaps.take(math.MaxUint32, focus)
	if next == nil {
		return nil
	}
	in := e.newIntrusion(random, next.sighting, next.take())
	if in.MayGrow && !in.StaysPlain {
		e.varyState(random, in.Intrusion, next)
	}
	switch {
	case !next.Park.IntoUnmount:
		e.addIntruders(random, in.Intrusion, next.sighting, focus)
	case next.isStale && random.IntN(2) == 0: // this tears down much the same, in code of its own
		in.Call(spec.Find("remount_read_only"))
	}
	next.isStale = true
	e.intrusions[run] = attempt{next.Gap, in.IsPrepared}
	return e.request(random, in, next.Kind.Word())
}

func (e *Evolution) addIntruders(random *rand.Rand, in *prog.Intrusion, at sighting, focus role) {
	if random.IntN(3) > 0 {
		in.Bystander()
	}
	if focus == asIntruder {
		in.Call(e.gaps.callInFocus(random))
	}
	if at.Kind == messages.GapKind_GAP_KIND_INDIRECT_NESTING {
		e.addQueue(random, in, at)
	} else {
		e.addAimedIntruders(random, in, at)
	}
	e.addUsualIntruders(random, in, at.Gap)
}

// Vary is Intrude for the most promising variation at a gap of a common call. One that has no intruders costs no run.
func (e *Evolution) Vary(random *rand.Rand, run uint64) *messages.RunRequested {
	const draws = 20
	if e.searches() {
		return nil
	}
	focus := e.gaps.drawRole(random)
	for range draws {
		next, found := e.variations.take(random, focus, func(v prog.Variation) bool {
			return focus != asIntruder || len(e.gaps.nearFocus[v.First]) > 0
		})
		if !found {
			break
		}
		if request := e.vary(random, run, next); request != nil {
			return request
		}
	}
	return nil
}

func (e *Evolution) vary(random *rand.Rand, run uint64, next variant) *messages.RunRequested {
	in, variation := e.newIntrusion(random, next.from.sighting, next.route().take()), prog.Variations[next.variation]
	if in.MayGrow && next.isChanged {
		in.Change(next.change)
	}
	in.Bystander()
	if !in.Vary(variation) {
		return nil
	}
	next.isPrepared = in.IsPrepared
	e.variants[run] = next
	request := e.request(random, in, "vary_"+variation.Name)
	if variation.Aim == prog.Lost {
		request.Schedule.Inspection.Cuts = 2 // one for each sync
	}
	return request
}

// An intrusion is a program in the making, with its schedule and the last park of that.
type intrusion struct {
	*prog.Intrusion
	schedule *messages.Schedule
	park     *messages.Hold
}

func (e *Evolution) newIntrusion(random *rand.Rand, at sighting, by route) (in intrusion) {
	head := at.head(by.needsAll)
	in.schedule, in.park = at.scheduleFor(head)
	in.Intrusion = prog.Generator{Rand: random, Target: e.target, Threads: e.threads}.Intrusion(head, at.program[at.Victim])
	in.MayGrow, in.StaysPlain = len(at.parks) == 0 && at.Victim == at.Park.Call, by.staysPlain
	return in
}

// request returns the run that parks an intrusion's victim for the intruders that have been added.
func (e *Evolution) request(random *rand.Rand, in intrusion, predictor string) *messages.RunRequested {
	if in.MayGrow {
		in.park.Call = uint32(in.Victim())
	}
	in.park.Until = uint32(in.Until())
	if random.IntN(8) == 0 {
		in.park.PatienceUs = lingerUS
	}
	in.schedule.SkipsUnmount = random.IntN(16) > 0 && !in.park.IntoUnmount
	in.schedule.Inspection = thoroughly(random.Uint64())
	if !in.IsInSync() && random.IntN(6) > 0 {
		in.schedule.Inspection.Cuts = 0 // a recovery and its fsck take as long as the run
	}
	request := e.seeking(messages.Goal_GOAL_INTRUDE, in.Prog, in.schedule)
	request.Predictor = predictor
	return request
}

// varyState mostly changes the victim's file for a later try, since the same state would give the same run. Unless the
// trace shows what to aim at, it often has a dirty page: writeback needs none of the locks that keep other calls out.
func (e *Evolution) varyState(random *rand.Rand, in *prog.Intrusion, at *gap) {
	if at.isNesting() && at.isStale && random.IntN(2) == 0 {
		in.Resize()
	}
	switch {
	case at.isNesting() && random.IntN(2) == 0:
		in.DirtyElsewhere()
	case at.isStale, e.gaps.tries[at.Id] > 1 && random.IntN(2) == 0:
		in.Change(random.Uint32())
	case (len(at.Intruders) == 0 || at.Kind == messages.GapKind_GAP_KIND_GLANCE) && !at.needsAll && random.IntN(3) > 0:
		in.Dirty()
	}
}

// addAimedIntruders adds those that traces have shown to share memory or locks with the victim. Two readers of a
// lock wait for each other only once a writer has queued between them, so one comes after whichever is the first.
func (e *Evolution) addAimedIntruders(random *rand.Rand, in *prog.Intrusion, at sighting) {
	if at.Nesting.GetOuterShared() {
		in.Call(e.gaps.orders.writers[at.Nesting.Outer].draw(random, e.calls))
	}
	if at.isBetweenTwoFiles() {
		in.Mirror()
	}
	if at.isNesting() {
		e.addReversers(random, in, at.Gap)
	}
	if at.Kind == messages.GapKind_GAP_KIND_FORCED_NESTING { // before a commit of its own intruders shuts that out
		in.Call(spec.Find("fsync"))
	}
	for _, call := range at.Intruders {
		if call == at.Victim {
			in.Twin()
		} else {
			in.Repeat(at.program[call])
		}
	}
	if at.Nesting.GetInnerShared() {
		in.Call(e.gaps.orders.writers[at.Nesting.Inner].draw(random, e.calls))
	}
}

// addQueue adds the call that waits for the victim, and behind it some on its file that have what the victim needs next.
func (e *Evolution) addQueue(random *rand.Rand, in *prog.Intrusion, at sighting) {
	in.Repeat(at.program[at.Intruders[0]])
	in.AimAtLast()
	e.addReversers(random, in, at.Gap)
}

// addReversers adds two, of which the first is not one that the victim's other locks keep out.
func (e *Evolution) addReversers(random *rand.Rand, in *prog.Intrusion, at *messages.Gap) {
	all, keptOut := e.gaps.orders.reversers(at.Nesting), e.gaps.orders.keptOut(at, e.calls)
	getIn := slices.DeleteFunc(slices.Clone(all), func(t taker) bool { return random.Float64() < keptOut(t.call.Name) })
	if len(getIn) == 0 {
		getIn = all // its first lock may be the very one that is to close the cycle
	}
	in.Call(getIn.draw(random, e.calls))
	in.Call(all.draw(random, e.calls))
}

// addUsualIntruders adds those that no trace is needed for: the victim's twin, a write and other calls on its file,
// one that comes to the focus, reclaim and writeback. The twin comes first, while all is as the victim found it.
// A call that waits for all who share a lock with the victim comes last, and so does a commit. Both hold up later calls.
func (e *Evolution) addUsualIntruders(random *rand.Rand, in *prog.Intrusion, at *messages.Gap) {
	usual := []func(){
		in.Common, in.Write, in.Reclaim,
		func() { in.Call(e.calls.draw(random, e.target.Calls)) },
	}
	if len(e.gaps.nearFocus) > 0 {
		usual[0] = func() { in.Call(e.gaps.callInFocus(random)) }
	}
	random.Shuffle(len(usual), func(i, j int) { usual[i], usual[j] = usual[j], usual[i] })
	if len(at.Intruders) > 0 || at.Nesting != nil {
		usual = usual[:1]
	}
	if !slices.Contains(at.Intruders, at.Victim) && random.IntN(3) > 0 {
		in.Twin()
	}
	if at.InBackground { // work that outlasts its call is what those have to wait for, or to stop
		in.Counterparts(prog.MaxThreads / 2)
	} else {
		in.Counterparts(random.IntN(2))
	}
	writeBack := func() { in.Call(spec.Find("fsync")) }
	if random.IntN(2) == 0 {
		writeBack = in.Evict
	}
	for _, add := range slices.Insert(usual, random.IntN(len(usual)+1), writeBack) {
		add()
	}
	if random.IntN(3) > 0 {
		in.Call(e.gaps.orders.excluder(random, at.SharedLocks))
	}
	if len(at.Aims) == 0 || at.Kind == messages.GapKind_GAP_KIND_CONTENTION {
		in.Call(spec.Find("sync"))
	}
}

// learnGaps takes what a scout or an intrusion has shown. It returns the run's scene if that has new gaps.
func (e *Evolution) learnGaps(judged *messages.RunJudged) *messages.Scene {
	request := judged.Request
	if tried, is := e.intrusions[request.RunId]; is {
		e.gaps.learn(tried, judged)
	}
	if tried, is := e.variants[request.RunId]; is {
		e.variations.learn(tried, judged)
	}
	if len(request.Schedule.Parks()) == maxParks {
		return nil
	}
	p, _ := prog.Unpack(request.Program) // it has run
	for _, n := range judged.Leads.GetNestings() {
		e.gaps.orders.add(n, p[n.Call].Syscall, 1)
	}
	news := sceneOf(judged)
	for s := range newScene(p, news).sightings(judged.Leads.GetGaps()) {
		// An order that scouts have had is not forced, and has gaps of its own.
		if (!isForced(s.Gap) || e.gaps.orders.takers[pairOf(s.Nesting)] == nil) && e.put(s) {
			news.Gaps = append(news.Gaps, s.Gap)
		}
	}
	if len(news.Gaps) == 0 {
		return nil
	}
	return news
}

// put reports whether a sighting is of a new gap or a new spot.
func (e *Evolution) put(s sighting) bool {
	isNewGap, isNewSpot := e.gaps.put(s, false), e.variations.put(s)
	return isNewGap || isNewSpot
}

// Recall takes in the gaps of a scene that Learn has returned, unless it has them still.
func (e *Evolution) Recall(saved *messages.Scene) {
	p := e.runnable(saved.Program)
	if p == nil {
		return
	}
	for s := range newScene(p, saved).sightings(saved.Gaps) {
		if e.gaps.byID[s.Id] == nil {
			e.gaps.put(s, false)
		}
		if e.variations.byPlace[s.Place] == nil {
			e.variations.put(s)
		}
	}
}
