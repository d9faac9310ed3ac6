package db

import (
	"context"
	"time"
)

// What the dashboard and its metrics read. These are all the queries that a visitor can cause.

// Totals are the counts of one campaign.
type Totals struct {
	Campaign string `ch:"campaign"`
	Runs     uint64 `ch:"runs"`
	Failures uint64 `ch:"failures"` // runs in which the kernel crashed or hung
	Branches uint64 `ch:"branches"`
	Aliases  uint64 `ch:"aliases"`
	Orders   uint64 `ch:"orders"`
	Seeds    uint64 `ch:"seeds"`
	Aside    uint64 `ch:"aside"`
	LastRun  uint64 `ch:"last_run"` // in Unix time, or 0

	Harm uint64 `ch:"harm"` // findings of every other kind than a data race, that have happened and are not hidden

	// Races that no rule hides.
	Confirmed uint64 `ch:"confirmed"`
	Predicted uint64 `ch:"predicted"`
}

// LastRunAt is when the latest run finished.
func (t Totals) LastRunAt() time.Time { return time.Unix(int64(t.LastRun), 0) }

// Totals returns those of every campaign.
func (d *DB) Totals(ctx context.Context) ([]Totals, error) {
	return selectAll[Totals](ctx, d, `
		SELECT campaign, sumIf(n, what = 'run') AS runs, sumIf(n, what = 'failure') AS failures,
			sumIf(n, what = 'branch') AS branches, sumIf(n, what = 'alias') AS aliases,
			sumIf(n, what = 'order') AS orders, sumIf(n, what = 'harm') AS harm,
			sumIf(n, what = 'seed') AS seeds, sumIf(n, what = 'aside') AS aside, sumIf(n, what = 'last') AS last_run,
			sumIf(n, what = 'confirmed') AS confirmed, sumIf(n, what = 'predicted') AS predicted
		FROM (
			SELECT campaign, 'run' AS what, count() AS n FROM runs GROUP BY campaign
			UNION ALL SELECT campaign, 'last', toUnixTimestamp(max(finished_at)) FROM run_log GROUP BY campaign
			UNION ALL SELECT campaign, 'failure', count() FROM runs
				WHERE outcome IN ('crashed', 'hung') GROUP BY campaign
			UNION ALL SELECT campaign, toString(kind), count() FROM coverage_log FINAL GROUP BY campaign, kind
			UNION ALL SELECT campaign, status, count() FROM races WHERE hidden_by = '' GROUP BY campaign, status
			UNION ALL SELECT campaign, 'harm', count() FROM findings
				WHERE kind != 'data-race' AND status = 'confirmed' AND hidden_by = '' GROUP BY campaign
			UNION ALL SELECT campaign, 'seed', count() FROM corpus GROUP BY campaign
			UNION ALL SELECT campaign, 'aside', count() FROM set_aside GROUP BY campaign
		) GROUP BY campaign ORDER BY campaign`)
}

// Judged counts the runs whose results were judged, and those of them in which a witness passed over something.
type Judged struct {
	Runs     uint64 `ch:"runs"`
	Thorough uint64 `ch:"thorough"` // against serial orders
	Excepted uint64 `ch:"excepted"`
}

// Judged returns the sum for some campaigns.
func (d *DB) Judged(ctx context.Context, campaigns ...string) (Judged, error) {
	rows, err := selectAll[Judged](ctx, d, `
		SELECT countIf(notEmpty(judged)) AS runs, countIf(has(judged, 'serial-orders')) AS thorough,
			countIf(notEmpty(unjudged)) AS excepted
		FROM run_log FINAL WHERE campaign IN ?`, campaigns)
	if err != nil {
		return Judged{}, err
	}
	return rows[0], nil
}

// A Gain is how many things of one kind a campaign made or found in one second.
type Gain struct {
	Kind  string    `ch:"kind"` // run, branch, alias, order, race, finding or harm
	At    time.Time `ch:"at"`
	Count uint64    `ch:"count"`
}

// Gains returns those of a campaign in the order of time. A finding counts once it is confirmed, unless it is hidden.
func (d *DB) Gains(ctx context.Context, campaign string) ([]Gain, error) {
	return selectAll[Gain](ctx, d, `
		WITH shown AS (SELECT finding, assumeNotNull(confirmed_at) AS seen FROM races
			WHERE campaign = $1 AND status = 'confirmed' AND hidden_by = '')
		SELECT kind, toDateTime(seen, 'UTC') AS at, count() AS count FROM (
			SELECT toString(kind) AS kind, first_seen AS seen FROM coverage_log FINAL WHERE campaign = $1
			UNION ALL SELECT 'run', finished_at FROM runs WHERE campaign = $1
			UNION ALL SELECT 'race', seen FROM shown
			UNION ALL SELECT 'finding', min(seen) FROM shown GROUP BY finding
			UNION ALL SELECT 'harm', min(seen_at) FROM finding_log
				WHERE campaign = $1 AND confirmed
					AND id IN (SELECT id FROM findings WHERE campaign = $1 AND hidden_by = '')
				GROUP BY id
		) GROUP BY kind, at ORDER BY at, kind`, campaign)
}

// Asides returns the latest messages that were set aside.
func (d *DB) Asides(ctx context.Context, limit int) ([]Aside, error) {
	return selectAll[Aside](ctx, d, "SELECT * FROM set_aside ORDER BY set_at DESC LIMIT ?", limit)
}
