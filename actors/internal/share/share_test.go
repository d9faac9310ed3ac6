package share_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fsrace/fsrace/actors/internal/share"
)

func TestWorkersThatAllMoveAtOnceComeToAnEvenSplit(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		sizes, workers := make([]int, 1+random.IntN(30)), []share.Division{}
		for i := range sizes {
			sizes[i] = 1 + random.IntN(16)
			workers = append(workers, share.Division{"old": sizes[i]})
		}
		campaigns := []string{"old", "a", "b", "c"}[random.IntN(2):][:2+random.IntN(2)]
		totals := func() share.Division {
			sum := share.Division{}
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
				if workers[i] = share.Fill(lent, seen, sizes[i]); round > 0 {
					workers[i] = share.Level(workers[i], seen, random.Float64())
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
