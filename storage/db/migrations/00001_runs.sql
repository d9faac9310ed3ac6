-- The primary data: every run and every record of its trace.
-- ClickHouse has no transactions for DDL, so each step can be run twice.

-- +goose NO TRANSACTION
-- +goose Up
CREATE TABLE IF NOT EXISTS run_log (
    campaign    String,
    run_id      UInt64,
    fs          LowCardinality(String),
    outcome     LowCardinality(String),
    purpose     LowCardinality(String),
    records     UInt32,
    accesses    UInt32,
    reset_us    UInt32,
    guest_us    UInt32,
    finished_at DateTime64(3, 'UTC'),
    program     String CODEC(ZSTD),
    results     Array(Int64) CODEC(ZSTD),
    request     String COMMENT 'the RunRequested message' CODEC(ZSTD)
) ENGINE = ReplacingMergeTree ORDER BY (campaign, run_id);

-- A partition is what the disk budget drops: 128 runs of one campaign. Traces
-- that are evidence have partitions of their own, which are never dropped.
-- Parts arrive sorted and never overlap, so merging them early buys nothing.
CREATE TABLE IF NOT EXISTS records (
    campaign FixedString(12) CODEC(LZ4),
    run_id   UInt64 CODEC(LZ4),
    evidence Bool CODEC(LZ4),
    seq      UInt32 CODEC(Delta, ZSTD),
    context  UInt32 CODEC(ZSTD),
    kind     UInt8 CODEC(ZSTD),
    flags    UInt8 CODEC(ZSTD),
    depth    UInt8 CODEC(ZSTD),
    cpu      UInt8 CODEC(ZSTD),
    pc       UInt32 CODEC(ZSTD),
    addr     UInt64 CODEC(ZSTD),
    size     UInt32 CODEC(ZSTD)
) ENGINE = MergeTree
PARTITION BY (campaign, evidence, intDiv(run_id, 128))
ORDER BY (run_id, seq)
SETTINGS non_replicated_deduplication_window = 1000,
    min_parts_to_merge_at_once = 24, max_parts_to_merge_at_once = 32, min_bytes_for_wide_part = 1000000000;

CREATE TABLE IF NOT EXISTS sites (
    campaign FixedString(12),
    pc       UInt32,
    function LowCardinality(String),
    file     LowCardinality(String),
    line     UInt32
) ENGINE = ReplacingMergeTree ORDER BY (campaign, pc);

CREATE OR REPLACE VIEW runs AS
SELECT campaign, run_id, fs, outcome, purpose, records, accesses, reset_us, guest_us, finished_at, program, results
FROM run_log FINAL;

CREATE OR REPLACE VIEW accesses AS
SELECT r.campaign AS campaign, run_id, seq, context, addr AS address, size,
    bitTest(flags, 1) AS is_write, bitTest(flags, 2) AS is_marked,
    bitTest(flags, 3) AS in_data_race, bitTest(flags, 4) AS in_sequence,
    r.pc AS pc, function, file, line
FROM records AS r LEFT ANY JOIN sites AS s ON r.campaign = s.campaign AND r.pc = s.pc
WHERE kind = 1;
