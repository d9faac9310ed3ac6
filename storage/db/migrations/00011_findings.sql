-- One view of the findings of every kind.

-- +goose NO TRANSACTION
-- +goose Up

-- A row for each event that records a finding. Data races are in race_log, which has more to say of them.
CREATE TABLE IF NOT EXISTS finding_log (
    campaign        String,
    id              String,
    kind            LowCardinality(String),
    title           String,
    fs              LowCardinality(String),
    confirmed       Bool,
    functions       Array(String),
    stack_functions Array(LowCardinality(String)),
    field           String,
    finding         String,
    hidden_by       LowCardinality(String),
    run_id          UInt64,
    seen_at         DateTime64(3, 'UTC'),
    locations       Array(String),
    evidence        Array(String),
    event_ns        Int64
) ENGINE = ReplacingMergeTree ORDER BY (campaign, id, hidden_by, confirmed, run_id, event_ns)
SETTINGS min_parts_to_merge_at_once = 12, fsync_after_insert = 1, fsync_part_directory = 1,
    min_rows_to_fsync_after_merge = 1, max_suspicious_broken_parts = 1000000000,
    max_suspicious_broken_parts_bytes = 1000000000000000;

-- Rows from before this step have none, until they are projected again.
ALTER TABLE race_log ADD COLUMN IF NOT EXISTS stack_functions Array(LowCardinality(String));

-- Of a finding's rows, the view shows the one that its report does, by the order of the view of races.
-- A crash from before this step is only in crash_log, whose row gives way to a fuller one in finding_log.
CREATE OR REPLACE VIEW findings AS
WITH events AS (
    SELECT campaign, id, toString(kind) AS kind, title, toString(fs) AS event_fs, confirmed, functions,
        CAST(stack_functions AS Array(String)) AS stack_functions, field, finding, toString(hidden_by) AS by_rule,
        run_id, seen_at, locations, evidence, event_ns, false AS from_crash_log
    FROM finding_log FINAL
    UNION ALL
    SELECT campaign, id, 'data-race', 'data race in ' || arrayStringConcat(functions, ' / '), toString(fs), confirmed,
        functions, CAST(stack_functions AS Array(String)), field, finding, toString(hidden_by),
        run_id, seen_at, locations, evidence, event_ns, false
    FROM race_log FINAL
    UNION ALL
    SELECT campaign, id, 'crash', title, '', true, [], [], '', id, '', run_id, first_seen, [], [], 0, true
    FROM crash_log FINAL
)
SELECT campaign, id, kind, title, if(event_fs = '', campaign_fs, event_fs) AS fs,
    if(confirmed, 'confirmed', 'predicted') AS status, functions, stack_functions, field, finding,
    if(by_rule = '', by_user, by_rule) AS hidden_by, triage, run_id, first_seen, locations, evidence
FROM (
    SELECT e.campaign AS campaign, e.id AS id, kind, title, event_fs, c.fs AS campaign_fs, confirmed, functions,
        stack_functions, field, finding, by_rule, s.hidden_by AS by_user, triage, run_id, locations, evidence,
        min(seen_at) OVER (PARTITION BY e.campaign, e.id) AS first_seen
    FROM events AS e
    LEFT ANY JOIN (SELECT * FROM sorting_log FINAL) AS s ON e.campaign = s.campaign AND e.id = s.id
    LEFT ANY JOIN campaigns AS c ON e.campaign = c.campaign
    ORDER BY confirmed DESC, by_rule != '', run_id != shown_run, from_crash_log,
        arrayStringConcat(locations, ' ') != shown_locations,
        by_rule != by_user, by_rule, event_ns = 0, seen_at, event_ns
    LIMIT 1 BY campaign, id
);
