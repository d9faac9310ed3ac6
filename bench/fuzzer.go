package bench

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/storage"
)

// WholeFuzzer is what the fuzzer is without when no part is left out.
const WholeFuzzer evolve.Feature = "nothing"

// A Yield is what one campaign found without a part of the fuzzer.
type Yield struct {
	FS        string `json:"fs"`
	Without   string `json:"without"`
	Seed      uint64 `json:"seed"`
	Runs      int    `json:"runs"`
	Blocks    int    `json:"blocks"`
	Branches  int    `json:"branches"`
	Aliases   int    `json:"aliases"`
	Confirmed int    `json:"confirmed"`
	Collided  int    `json:"collided"`
	Harmful   int    `json:"harmful"`
}

// Fuzzer runs a campaign from an empty corpus for each seed and each part left out, and hands over each row at once.
// Unless it is to seek harm, all runs are for data races.
func (b Bench) Fuzzer(ctx context.Context, parts []evolve.Feature, seeksHarm bool, each func(Yield) error) error {
	if !seeksHarm && slices.Contains(parts, evolve.Intrusion) {
		return jobs.BadInputf("only the search for harm has intrusions to leave out: give --harm too")
	}
	return b.eachSeed(func(o jobs.Options) error {
		for _, part := range parts {
			b.Env.Progress.Note("without " + string(part))
			o.Empty, o.Without = true, []evolve.Feature{part}
			if !seeksHarm {
				o.Without = append(o.Without, evolve.Intrusion)
			}
			err := b.inScratchFolder(ctx, o, func(plan *jobs.Plan, store *storage.Store) error {
				result, err := plan.Conduct(ctx, store, nil)
				if err = cmp.Or(err, ctx.Err()); err != nil {
					return err
				}
				return each(yieldOf(plan, string(part), result))
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func yieldOf(plan *jobs.Plan, part string, r jobs.Result) Yield {
	collided := func(e finding.Entry) bool { return e.Confirmed && !e.Harmful() }
	didHarm := func(e finding.Entry) bool { return e.Confirmed && e.Harmful() }
	return Yield{
		FS: plan.Targets[0].Name, Without: part, Seed: plan.Seed, Runs: r.Status.Runs,
		Blocks: r.Blocks.Reached, Branches: r.Status.Branches, Aliases: r.Status.Aliases,
		Confirmed: query.TallyOf(r.Findings).Shown, Collided: len(finding.Filter(r.Findings, collided)),
		Harmful: len(finding.Filter(r.Findings, didHarm)),
	}
}

// YieldTable gives the mean over the seeds, and their range.
func YieldTable(rows []Yield) []string {
	var parts []string
	columns := map[string]*[7][]float64{}
	for _, r := range rows {
		if columns[r.Without] == nil {
			parts = append(parts, r.Without)
			columns[r.Without] = new([7][]float64)
		}
		for i, n := range [...]int{r.Runs, r.Blocks, r.Branches, r.Aliases, r.Confirmed, r.Collided, r.Harmful} {
			columns[r.Without][i] = append(columns[r.Without][i], float64(n))
		}
	}
	lines := []string{"WITHOUT\tRUNS\tBLOCKS\tBRANCH EDGES\tALIAS PAIRS\tCONFIRMED\tCOLLIDED\tHARMFUL"}
	for _, part := range parts {
		cells := []string{part}
		for _, column := range columns[part] {
			cells = append(cells, spread(column))
		}
		lines = append(lines, strings.Join(cells, "\t"))
	}
	return lines
}
