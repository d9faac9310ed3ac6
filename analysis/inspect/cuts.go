package inspect

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/fsrace/fsrace/corpus/effect"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
	"github.com/fsrace/fsrace/messages/trace"
)

// Terms are what a file system promises across a power cut.
type terms struct {
	known     bool // it promises what fsync(2) says, and for a file its names too
	needsFsck bool // it may be damaged
	staleData bool // blocks whose data was not synced may hold anything
}

// These keep a log, or never write in place. The planted one is there to test this witness.
var recovering = []string{"ext4", "xfs", "btrfs", "f2fs", "plantedfs"}

func (in *inspection) terms() terms {
	hasNoJournal := slices.ContainsFunc(in.Mkfs, func(option string) bool { return hasWord(option, "^has_journal") })
	if hasNoJournal || !slices.Contains(recovering, in.Name) {
		return terms{needsFsck: true}
	}
	isOverlay := slices.Contains(in.Extras, messages.ExtraOverlay) // it does not sync the folders that it copies up
	return terms{
		known:     !isOverlay && !in.hasOption("nobarrier", "barrier=0", "fsync_mode=nobarrier", "checkpoint=disable"),
		staleData: in.hasOption("data=writeback"),
	}
}

func (in *inspection) plansCuts() bool {
	return in.wanted.Cuts > 0 && in.wants(messages.ByPowerCut) && !in.OwnImage && in.terms().known && len(in.cuts()) > 0
}

// A cut is a time at which the power fails.
type cut struct {
	at    observed.Time
	keeps bool // some of the requests that are not durable by then, and not none
	round int  // each keeps others

	isLikely bool
}

// cuts returns those worth making. One just after a sync has returned shows whether that kept its promise, and
// one before a flush completes shows whether writes are in order. The first is mostly after the sync of a file
// that overlaps another call.
func (in *inspection) cuts() []cut {
	var cuts []cut
	for _, c := range in.calls {
		if c.Syncs != effect.Nothing && c.Observed.Succeeded() {
			overlaps := in.anyOverlap(func(a, _ call) bool { return a.index == c.index })
			cuts = append(cuts, cut{at: c.Observed.Returned + 1, isLikely: overlaps && c.Syncs != effect.Everything})
		}
	}
	for _, r := range in.log.Requests {
		if r.IsFlush() && r.Submitted > in.log.Call(trace.Mount).Returned {
			cuts = append(cuts, cut{at: min(r.Completed, in.log.Call(trace.Unmount).Began), keeps: true})
		}
	}
	random := rand.New(rand.NewPCG(in.wanted.CutSeed, 0))
	random.Shuffle(len(cuts), func(i, j int) { cuts[i], cuts[j] = cuts[j], cuts[i] })
	if len(cuts) > 0 {
		// Now and then the first is any.
		slices.SortStableFunc(cuts[random.IntN(4)/3:], func(a, b cut) int { return cmp.Compare(a.rank(), b.rank()) })
	}
	return cuts
}

func (c cut) rank() int {
	switch {
	case c.isLikely:
		return 0
	case !c.keeps:
		return 1
	default:
		return 2
	}
}

// kept returns the requests that reach the disk, in order. None is torn.
func (in *inspection) kept(c cut) (kept []observed.Request) {
	var flushes []observed.Request
	for _, r := range slices.Backward(in.log.Requests) {
		isOfSameDisk := func(later observed.Request) bool { return later.Offset == r.Offset }
		if r.IsFlush() && r.Completed < c.at && !slices.ContainsFunc(flushes, isOfSameDisk) {
			flushes = append(flushes, r)
		}
	}
	random := rand.New(rand.NewPCG(in.wanted.CutSeed+uint64(c.round), uint64(c.at)))
	for _, r := range in.log.Requests {
		flushesIt := func(flush observed.Request) bool { return flush.Flushes(r) }
		isDurable := slices.ContainsFunc(flushes, flushesIt) || r.Forced && r.Completed < c.at
		isLucky := c.keeps && r.Submitted < c.at && random.IntN(2) == 0 && !in.awaitsFlush(r, c)
		if !r.IsFlush() && (isDurable || isLucky) {
			kept = append(kept, r)
		}
	}
	return kept
}

// awaitsFlush reports whether a write came with a flush that the cut prevents. A disk does that one first.
func (in *inspection) awaitsFlush(write observed.Request, c cut) bool {
	return slices.ContainsFunc(in.log.Requests, func(r observed.Request) bool {
		return r.IsFlush() && r.Submitted == write.Submitted-1 && r.Completed >= c.at
	})
}

// powerCuts holds the file system to recover, with what its syncs have promised.
func (in *inspection) powerCuts() verdict {
	if e := cmp.Or(onlyIf(in.OwnImage, ownImage), onlyIf(!in.terms().known, noPromise)); e != "" {
		return verdict{exception: e}
	}
	// A cut that keeps requests by chance comes again, for as long as more are wanted.
	for made, cuts := 0, in.cuts(); made < min(len(cuts), int(in.wanted.Cuts)); made++ {
		c := cuts[made]
		if v := in.powerCut(c); v != (verdict{}) {
			if v.breach != nil {
				v.breach.Reordered = c.keeps
			}
			return v
		}
		if c.round++; c.keeps {
			cuts = append(cuts, c)
		}
	}
	return verdict{}
}

func (in *inspection) powerCut(c cut) verdict {
	const when = "After a power cut"
	recovery := in.machine.Recover(in.kept(c), in.program.Survey())
	switch {
	case recovery == nil:
		return verdict{exception: tooLarge}
	case recovery.Log == nil:
		return verdict{breach: &messages.Breach{
			Kind: messages.KindDamagedImage, Aspect: messages.AspectMount, Output: lastLines(recovery.Console),
			Text: when + ", the kernel fails as it recovers.",
		}}
	case recovery.Log.Call(trace.Mount).Result < 0:
		return verdict{breach: failedMount(when, recovery.Log.Call(trace.Mount).Result, recovery.Console)}
	}
	if breach := in.durability(c, recovery.Log.Surveys[trace.Unmount]); breach != nil {
		return verdict{breach: breach}
	}
	return in.judgeRecovered(messages.ByPowerCut, when+" and a recovery", recovery.Fsck)
}
