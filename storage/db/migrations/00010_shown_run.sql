-- A race has a row for each time that it was news. The view shows the one that its report does.

-- +goose NO TRANSACTION
-- +goose Up
ALTER TABLE sorting_log
    ADD COLUMN IF NOT EXISTS shown_run UInt64,
    ADD COLUMN IF NOT EXISTS shown_locations String;

-- What was confirmed since the last sorting still comes before what was only predicted or is hidden.
CREATE OR REPLACE VIEW races AS
SELECT campaign, id, fs, if(confirmed, 'confirmed', 'predicted') AS status, functions, field, finding,
    if(by_rule = '', by_user, by_rule) AS hidden_by, triage, run_id, first_seen,
    confirmed_at, locations, locks, evidence
FROM (
    SELECT r.campaign AS campaign, r.id AS id, fs, confirmed, functions, field, finding,
        r.hidden_by AS by_rule, s.hidden_by AS by_user, triage, run_id, locations, locks, evidence,
        min(seen_at) OVER race AS first_seen, min(if(confirmed, seen_at, NULL)) OVER race AS confirmed_at
    FROM (SELECT * FROM race_log FINAL) AS r
    LEFT ANY JOIN (SELECT * FROM sorting_log FINAL) AS s ON r.campaign = s.campaign AND r.id = s.id
    WINDOW race AS (PARTITION BY r.campaign, r.id)
    ORDER BY confirmed DESC, by_rule != '', run_id != shown_run, arrayStringConcat(locations, ' ') != shown_locations,
        by_rule != by_user, by_rule, event_ns = 0, seen_at, event_ns
    LIMIT 1 BY campaign, id
);
