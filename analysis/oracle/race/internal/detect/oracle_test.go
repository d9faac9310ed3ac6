package detect_test

import (
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/detect"
	"github.com/fsrace/fsrace/messages/trace"
)

// The oracle draws every edge of happens-before, and tries every pair of accesses.
type oracle struct {
	t trace.Trace
	// For each record, those from which it can be reached.
	ordered, influenced []*big.Int
}

func word(r trace.Record) trace.Addr { return r.Addr &^ 7 }

// reused reports whether the word of record i is allocated anew before record j.
func (o oracle) reused(i, j int) bool {
	return slices.ContainsFunc(o.t[i:j], func(r trace.Record) bool {
		return r.Kind == trace.Alloc && r.Addr == word(o.t[i])
	})
}

// source returns the write that a read gets its value from, or -1.
func (o oracle) source(read int) int {
	for i := read - 1; i >= 0; i-- {
		if o.t[i].Kind == trace.Access && o.t[i].Writes() && word(o.t[i]) == word(o.t[read]) && !o.reused(i, read) {
			return i
		}
	}
	return -1
}

// reach follows the edges. A read's edge ends just after it, so that it can race with its own source.
func (o oracle) reach(readsFrom func(trace.Record) bool) (reach []*big.Int) {
	for j, later := range o.t {
		reach = append(reach, new(big.Int))
		edge := func(i int) { reach[j].Or(reach[j], reach[i]).SetBit(reach[j], i, 1) }
		for i, earlier := range o.t[:j] {
			releases := earlier.Kind == trace.Release || earlier.Kind == trace.End
			acquires := later.Kind == trace.Acquire || later.Kind == trace.Begin
			if earlier.Context == later.Context ||
				releases && acquires && earlier.Addr == later.Addr && !o.reused(i, j) {
				edge(i)
			}
			if earlier.Context == later.Context && earlier.Kind == trace.Access && !earlier.Writes() &&
				readsFrom(earlier) && o.source(i) >= 0 {
				edge(o.source(i))
			}
		}
	}
	return reach
}

// locks returns what a record's context holds, with true for writing.
func (o oracle) locks(seq int) map[trace.Addr]bool {
	held := map[trace.Addr]bool{}
	for _, r := range o.t[:seq] {
		if r.Context == o.t[seq].Context && r.Kind == trace.Lock {
			held[r.Addr] = !r.Flags.Has(trace.Shared)
		} else if r.Context == o.t[seq].Context && r.Kind == trace.Unlock {
			delete(held, r.Addr)
		}
	}
	return held
}

func (o oracle) races(i, j int) bool {
	a, b := o.t[i], o.t[j]
	if a.Kind != trace.Access || b.Kind != trace.Access || !a.Overlaps(b) || !a.Writes() && !b.Writes() ||
		(a.Flags & b.Flags).Has(trace.Marked) || o.ordered[j].Bit(i) == 1 || o.reused(i, j) {
		return false
	}
	others := o.locks(j)
	for lock, forWriting := range o.locks(i) {
		if alsoForWriting, common := others[lock]; common && (forWriting || alsoForWriting) {
			return false
		}
	}
	return true
}

// found maps two sites to whether all their races are influenced.
type found map[[2]trace.PC]bool

func (f found) add(a, b trace.Record, influenced bool) {
	all, seen := f[[2]trace.PC{a.PC, b.PC}]
	f[[2]trace.PC{a.PC, b.PC}] = influenced && (all || !seen)
}

func naive(t trace.Trace) found {
	o, f := oracle{t: t}, found{}
	o.ordered = o.reach(func(r trace.Record) bool { return r.Flags.Has(trace.Pointer) })
	o.influenced = o.reach(func(trace.Record) bool { return true })
	for j := range t {
		for i := range j {
			if o.races(i, j) {
				f.add(t[i], t[j], o.influenced[j].Bit(i) == 1)
			}
		}
	}
	return f
}

// randomTrace has contexts come and go, so that the clocks' slots are reused.
func randomTrace(random *rand.Rand, withLocks bool) (t trace.Trace) {
	var live []trace.ContextID
	held := map[trace.Record]bool{}
	pick := func(base trace.Addr, n int) trace.Addr { return base + 8*trace.Addr(random.IntN(n)) }
	for next := trace.ContextID(1); len(t) < 120; {
		if len(live) < 2 || random.IntN(20) == 0 {
			t = append(t, trace.Record{
				Kind: trace.Begin, Context: next, Flags: trace.Flags(trace.Work), Addr: pick(0x200, 3),
			})
			live = append(live, next)
			next++
		}
		at := random.IntN(len(live))
		r := trace.Record{Context: live[at], Addr: pick(0x200, 3), Flags: trace.Flags(trace.Work)}
		switch choice := random.IntN(20); {
		case choice < 3:
			r.Kind = trace.Release
		case choice < 6:
			r.Kind = trace.Acquire
		case choice == 6:
			r.Kind = trace.End
			live = slices.Delete(live, at, at+1)
		case choice == 7:
			r.Kind, r.Addr, r.Size = trace.Alloc, pick(0x100<<random.IntN(2), 3), 8
		case choice < 12 && withLocks:
			r = trace.Record{Kind: trace.Unlock, Context: r.Context, Addr: pick(0x300, 2)}
			held[r] = !held[r]
			if held[r] {
				r.Kind, r.Flags = trace.Lock, trace.Flags(random.IntN(2))*trace.Shared
			}
		default:
			kinds := []trace.Flags{
				trace.Read, trace.Write, trace.Read | trace.Marked,
				trace.Write | trace.Marked, trace.Read | trace.Pointer,
			}
			r.Kind, r.PC, r.Size = trace.Access, trace.PC(random.IntN(40)), 4<<random.IntN(2)
			r.Flags = kinds[int(r.PC)%len(kinds)]
			r.Addr = pick(0x100, 3) + trace.Addr(8-r.Size)*trace.Addr(random.IntN(2))
		}
		t = append(t, r)
	}
	return t
}

func TestAgreesWithTheOracle(t *testing.T) {
	races, influenced := 0, 0
	for seed := range uint64(600) {
		withLocks := seed%2 == 0
		run := randomTrace(rand.New(rand.NewPCG(seed, 0)), withLocks)
		want, got := naive(run), found{}
		locks := lockset.NewTracker(run)
		for seq := range run {
			locks.Add(seq, &run[seq])
		}
		for _, pair := range detect.Predict(run, locks.Sets(), 0) {
			got.add(run[pair.First], run[pair.Second], pair.Influenced)
		}
		// Under locks the predictor sees more influence than the oracle: that of whole sections.
		if !maps.EqualFunc(got, want, func(got, want bool) bool { return got == want || withLocks && got }) {
			t.Fatalf("seed %d:\n got %v\nwant %v", seed, got, want)
		}
		for _, is := range want {
			races++
			if is {
				influenced++
			}
		}
	}
	if races < 10_000 || influenced < 1000 {
		t.Errorf("the traces had only %d races, %d of them influenced", races, influenced)
	}
}
