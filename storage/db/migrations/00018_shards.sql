-- With a cluster, the database also has the table sharded_traces, and the views read both.

-- +goose NO TRANSACTION
-- +goose Up

-- Without GLOBAL, each shard would look for the runs in its own run_log, which is empty.
CREATE OR REPLACE VIEW records AS
WITH batches AS (SELECT campaign, run_id, batch FROM run_log FINAL)
SELECT campaign, run_id, evidence, seq, context, kind, flags, depth, cpu, pc, addr, size
FROM (
    SELECT * FROM merge(currentDatabase(), '^(sharded_)?traces$')
    WHERE (toString(campaign), run_id, batch) GLOBAL IN batches SETTINGS max_block_size = 1
)
ARRAY JOIN range(toUInt32(length(kinds))) AS seq, contexts AS context, kinds AS kind, flag_sets AS flags,
    depths AS depth, cpus AS cpu, pcs AS pc, addrs AS addr, sizes AS size
UNION ALL
SELECT campaign, run_id, evidence, seq, context, kind, flags, depth, cpu, pc, addr, size FROM record_rows
WHERE (toString(campaign), run_id, toUInt64(0)) IN batches;

CREATE OR REPLACE VIEW traced_runs AS
WITH batches AS (SELECT campaign, run_id, batch FROM run_log FINAL)
SELECT campaign, run_id, evidence, _partition_id AS partition_id FROM merge(currentDatabase(), '^(sharded_)?traces$')
WHERE (toString(campaign), run_id, batch) GLOBAL IN batches
UNION ALL
SELECT campaign, run_id, evidence, _partition_id FROM record_rows
WHERE seq = 0 AND (toString(campaign), run_id, toUInt64(0)) IN batches;
