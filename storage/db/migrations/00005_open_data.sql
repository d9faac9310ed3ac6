-- Calls, locks, basic blocks, the corpus and what was set aside, and source lines for coverage and races.

-- +goose NO TRANSACTION
-- +goose Up

-- A busy cluster makes a thousand inserts before a dead archiver's work is given to another.
ALTER TABLE records MODIFY SETTING non_replicated_deduplication_window = 10000;

ALTER TABLE site_counts MODIFY SETTING non_replicated_deduplication_window = 10000;

CREATE OR REPLACE VIEW calls AS
SELECT campaign, run_id, toUInt32(place - 1) AS call, toUInt8OrZero(extract(text, '^(\\d+):')) AS thread,
    extract(text, '(\\w+)\\(') AS name, text, results[place] AS result
FROM run_log FINAL
ARRAY JOIN splitByChar('\n', program) AS text, arrayEnumerate(splitByChar('\n', program)) AS place
WHERE text != '';

CREATE TABLE IF NOT EXISTS lock_sites (
    campaign FixedString(12),
    pc       UInt32,
    class    UInt32 COMMENT 'the size of its records',
    name     LowCardinality(String),
    function LowCardinality(String),
    file     LowCardinality(String),
    line     UInt32
) ENGINE = ReplacingMergeTree ORDER BY (campaign, pc, class);

CREATE OR REPLACE VIEW locks AS
SELECT r.campaign AS campaign, run_id, seq, context, addr AS address,
    ['lock', 'unlock', 'downgrade'][kind - 4] AS operation, bitTest(flags, 0) AS is_shared,
    name, r.pc AS pc, function, file, line
FROM records AS r LEFT ANY JOIN lock_sites AS s ON r.campaign = s.campaign AND r.pc = s.pc AND r.size = s.class
WHERE kind BETWEEN 5 AND 7;

CREATE TABLE IF NOT EXISTS block_sites (
    kernel   LowCardinality(String),
    pc       UInt32 CODEC(Delta, ZSTD),
    function LowCardinality(String),
    file     LowCardinality(String),
    line     UInt32,
    text     String CODEC(ZSTD)
) ENGINE = ReplacingMergeTree ORDER BY (kernel, pc);

CREATE OR REPLACE VIEW blocks AS
SELECT campaign, pc, function, file, line, text,
    (campaign, pc) IN (SELECT campaign, to_pc FROM coverage_log WHERE kind = 'branch') AS reached
FROM (SELECT * FROM block_sites FINAL) AS b INNER JOIN campaigns AS c ON b.kernel = c.kernel;

-- The pcs of coverage: blocks for a branch edge, and sites for an alias pair.
CREATE OR REPLACE VIEW code_places AS
SELECT kernel, pc, function, file, line FROM block_sites
UNION ALL
SELECT kernel, pc, function, file, line FROM sites AS s INNER JOIN campaigns AS c ON toString(s.campaign) = c.campaign;

CREATE OR REPLACE VIEW coverage AS
SELECT e.campaign AS campaign, kind, from_pc, to_pc, run_id, first_seen,
    f.function AS from_function, f.file AS from_file, f.line AS from_line,
    t.function AS to_function, t.file AS to_file, t.line AS to_line
FROM (SELECT * FROM coverage_log FINAL) AS e
LEFT ANY JOIN campaigns AS c ON e.campaign = c.campaign
LEFT ANY JOIN code_places AS f ON c.kernel = f.kernel AND from_pc = f.pc
LEFT ANY JOIN code_places AS t ON c.kernel = t.kernel AND to_pc = t.pc;

CREATE TABLE IF NOT EXISTS seed_log (
    campaign String,
    id       String,
    run_id   UInt64,
    calls    Array(LowCardinality(String)),
    program  String CODEC(ZSTD),
    added_at DateTime64(3, 'UTC')
) ENGINE = ReplacingMergeTree ORDER BY (campaign, id, added_at, run_id);

CREATE OR REPLACE VIEW corpus AS SELECT * FROM seed_log ORDER BY added_at, run_id LIMIT 1 BY campaign, id;

CREATE TABLE IF NOT EXISTS aside_log (
    campaign String,
    queue    String,
    subject  String,
    run_id   UInt64,
    error    String,
    set_at   DateTime64(3, 'UTC')
) ENGINE = ReplacingMergeTree ORDER BY (campaign, queue, run_id, set_at);

CREATE OR REPLACE VIEW set_aside AS SELECT * FROM aside_log FINAL;

-- With its event's time in the key, no row replaces another event's, and the order in which
-- they are projected is of no account. Rows from before this step have 0, until they are projected again.
ALTER TABLE race_log
    ADD COLUMN IF NOT EXISTS locations Array(String),
    ADD COLUMN IF NOT EXISTS locks Array(Array(String)),
    ADD COLUMN IF NOT EXISTS evidence Array(String),
    ADD COLUMN IF NOT EXISTS event_ns Int64,
    MODIFY ORDER BY (campaign, id, hidden_by, confirmed, run_id, event_ns);

CREATE OR REPLACE VIEW races AS
SELECT r.campaign AS campaign, r.id AS id, fs, if(confirmed, 'confirmed', 'predicted') AS status, functions, field, finding,
    if(r.hidden_by = '', s.hidden_by, r.hidden_by) AS hidden_by, triage, run_id, first_seen,
    confirmed_at, locations, locks, evidence
FROM (
    SELECT *, min(seen_at) OVER race AS first_seen, min(if(confirmed, seen_at, NULL)) OVER race AS confirmed_at
    FROM race_log FINAL
    WINDOW race AS (PARTITION BY campaign, id)
    ORDER BY confirmed DESC, hidden_by, event_ns = 0, seen_at, event_ns
    LIMIT 1 BY campaign, id
) AS r LEFT ANY JOIN (SELECT * FROM sorting_log FINAL) AS s ON r.campaign = s.campaign AND r.id = s.id;

-- These get a small insert every second. Merging at each would copy the whole table, and leave the old copies on the disk.
ALTER TABLE run_log MODIFY SETTING min_parts_to_merge_at_once = 12;

ALTER TABLE race_log MODIFY SETTING min_parts_to_merge_at_once = 12;

ALTER TABLE coverage_log MODIFY SETTING min_parts_to_merge_at_once = 12;

ALTER TABLE seed_log MODIFY SETTING min_parts_to_merge_at_once = 12;
