-- A trace is one row of arrays. With a row for each record, ClickHouse spent half its time on
-- the keys, and compressed each column in pieces too small to repeat themselves.
-- What is in record_rows stays there, until the disk budget takes it.

-- +goose NO TRANSACTION
-- +goose Up

-- A partition is what the disk budget drops: 128 runs of one campaign. Traces that are evidence have
-- partitions of their own, which are never dropped. Parts never overlap, so merging them early buys nothing.
CREATE TABLE IF NOT EXISTS traces (
    campaign  FixedString(12),
    run_id    UInt64,
    evidence  Bool,
    contexts  Array(UInt32) CODEC(ZSTD),
    kinds     Array(UInt8) CODEC(ZSTD),
    flag_sets Array(UInt8) CODEC(ZSTD),
    depths    Array(UInt8) CODEC(ZSTD),
    cpus      Array(UInt8) CODEC(ZSTD),
    pcs       Array(UInt32) CODEC(ZSTD),
    addrs     Array(UInt64) CODEC(ZSTD),
    sizes     Array(UInt32) CODEC(ZSTD)
) ENGINE = MergeTree
PARTITION BY (campaign, evidence, intDiv(run_id, 128))
ORDER BY run_id
SETTINGS non_replicated_deduplication_window = 10000, index_granularity = 1, max_compress_block_size = 4194304,
    min_parts_to_merge_at_once = 24, max_parts_to_merge_at_once = 32, min_bytes_for_wide_part = 100000000000;

CREATE OR REPLACE VIEW records AS
SELECT campaign, run_id, evidence, seq, context, kind, flags, depth, cpu, pc, addr, size FROM traces
ARRAY JOIN range(toUInt32(length(kinds))) AS seq, contexts AS context, kinds AS kind, flag_sets AS flags,
    depths AS depth, cpus AS cpu, pcs AS pc, addrs AS addr, sizes AS size
UNION ALL
SELECT campaign, run_id, evidence, seq, context, kind, flags, depth, cpu, pc, addr, size FROM record_rows;

CREATE OR REPLACE VIEW traced_runs AS
SELECT campaign, run_id, evidence, _partition_id AS partition_id FROM traces
UNION ALL
SELECT campaign, run_id, evidence, _partition_id FROM record_rows WHERE seq = 0;
