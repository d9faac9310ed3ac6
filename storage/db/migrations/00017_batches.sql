-- Traces are inserted in batches, each under a random number. A run may be made twice, and an insert may be
-- repeated, so the run's own row says which batch has the trace that counts. Older ones are in batch 0.

-- +goose NO TRANSACTION
-- +goose Up
ALTER TABLE run_log ADD COLUMN IF NOT EXISTS batch UInt64;

ALTER TABLE traces ADD COLUMN IF NOT EXISTS batch UInt64;

-- Runs share their mount, and often the calls that follow. A wide part compresses a column of many
-- traces in one block, so with a window as long as that, what they share is stored once.
ALTER TABLE traces MODIFY SETTING non_replicated_deduplication_window = 0, min_bytes_for_wide_part = 8000000,
    min_compress_block_size = 8388608, max_compress_block_size = 8388608;

ALTER TABLE traces MODIFY COLUMN pcs CODEC(ZSTD(1, 23)), MODIFY COLUMN addrs CODEC(ZSTD(1, 23)),
    MODIFY COLUMN sizes CODEC(ZSTD(1, 23));

CREATE OR REPLACE VIEW records AS
WITH batches AS (SELECT campaign, run_id, batch FROM run_log FINAL)
SELECT campaign, run_id, evidence, seq, context, kind, flags, depth, cpu, pc, addr, size
FROM (SELECT * FROM traces WHERE (toString(campaign), run_id, batch) IN batches SETTINGS max_block_size = 1)
ARRAY JOIN range(toUInt32(length(kinds))) AS seq, contexts AS context, kinds AS kind, flag_sets AS flags,
    depths AS depth, cpus AS cpu, pcs AS pc, addrs AS addr, sizes AS size
UNION ALL
SELECT campaign, run_id, evidence, seq, context, kind, flags, depth, cpu, pc, addr, size FROM record_rows
WHERE (toString(campaign), run_id, toUInt64(0)) IN batches;

CREATE OR REPLACE VIEW traced_runs AS
SELECT campaign, run_id, evidence, partition_id FROM (
    SELECT campaign, run_id, evidence, _partition_id AS partition_id, batch FROM traces
    UNION ALL
    SELECT campaign, run_id, evidence, _partition_id, 0 FROM record_rows WHERE seq = 0
)
WHERE (toString(campaign), run_id, batch) IN (SELECT campaign, run_id, batch FROM run_log FINAL);
