-- Projections of the journals. An event that is delivered twice gives the same
-- key twice, and FINAL keeps one.

-- +goose NO TRANSACTION
-- +goose Up
CREATE TABLE IF NOT EXISTS campaign_log (
    campaign       String,
    fs             String,
    kernel         String,
    kernel_release String,
    mkfs           String,
    mount_options  String,
    started_at     DateTime64(3, 'UTC')
) ENGINE = ReplacingMergeTree ORDER BY campaign;

CREATE TABLE IF NOT EXISTS race_log (
    campaign  String,
    id        String,
    fs        LowCardinality(String),
    confirmed Bool,
    functions Array(String),
    field     String,
    finding   String,
    hidden_by LowCardinality(String),
    run_id    UInt64,
    seen_at   DateTime64(3, 'UTC')
) ENGINE = ReplacingMergeTree ORDER BY (campaign, id, hidden_by, confirmed, run_id);

CREATE TABLE IF NOT EXISTS crash_log (
    campaign   String,
    id         String,
    title      String,
    console    String,
    run_id     UInt64,
    first_seen DateTime64(3, 'UTC')
) ENGINE = ReplacingMergeTree ORDER BY (campaign, id);

CREATE TABLE IF NOT EXISTS coverage_log (
    campaign   String,
    kind       LowCardinality(String),
    from_pc    UInt32,
    to_pc      UInt32,
    run_id     UInt64,
    first_seen DateTime64(3, 'UTC')
) ENGINE = ReplacingMergeTree ORDER BY (campaign, kind, from_pc, to_pc);

CREATE OR REPLACE VIEW campaigns AS SELECT * FROM campaign_log FINAL;

CREATE OR REPLACE VIEW crashes AS SELECT * FROM crash_log FINAL;

CREATE OR REPLACE VIEW coverage AS SELECT * FROM coverage_log FINAL;

-- What a user's suppressions and verdicts make of a race. The latest row counts.
CREATE TABLE IF NOT EXISTS sorting_log (
    campaign  String,
    id        String,
    hidden_by String,
    triage    String,
    sorted_at DateTime64(9, 'UTC')
) ENGINE = ReplacingMergeTree(sorted_at) ORDER BY (campaign, id);

-- One row a race: its confirmed variant before a predicted one, then one that no rule hides.
CREATE OR REPLACE VIEW races AS
SELECT r.campaign AS campaign, r.id AS id, fs, if(confirmed, 'confirmed', 'predicted') AS status, functions, field, finding,
    if(r.hidden_by = '', s.hidden_by, r.hidden_by) AS hidden_by, triage, run_id, first_seen
FROM (
    SELECT *, min(seen_at) OVER (PARTITION BY campaign, id) AS first_seen
    FROM race_log
    ORDER BY confirmed DESC, hidden_by, seen_at
    LIMIT 1 BY campaign, id
) AS r LEFT ANY JOIN (SELECT * FROM sorting_log FINAL) AS s ON r.campaign = s.campaign AND r.id = s.id;
