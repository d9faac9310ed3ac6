package cluster

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestWorkersThatAllMoveAtOnceComeToAnEvenSplit(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		sizes, workers := make([]int, 1+random.IntN(30)), []division{}
		for i := range sizes {
			sizes[i] = 1 + random.IntN(16)
			workers = append(workers, division{"old": sizes[i]})
		}
		campaigns := []string{"old", "a", "b", "c"}[random.IntN(2):][:2+random.IntN(2)]
		totals := func() division {
			sum := division{}
			for _, campaign := range campaigns {
				sum[campaign] = 0
				for _, lent := range workers {
					sum[campaign] += lent[campaign]
				}
			}
			return sum
		}
		for round := range 60 {
			seen := totals()
			for i, lent := range workers {
				workers[i] = fill(lent, seen, sizes[i])
				if round > 0 {
					workers[i] = level(workers[i], seen, random.Float64())
				}
			}
		}
		counts, all := slices.Collect(maps.Values(totals())), 0
		for _, n := range sizes {
			all += n
		}
		for _, n := range counts {
			all -= n
		}
		if all != 0 || slices.Max(counts)-slices.Min(counts) > 1 {
			t.Errorf("seed %d: workers of %v lend %v", seed, sizes, totals())
		}
	}
}
