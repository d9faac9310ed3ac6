-- Who touches which field under which locks. The disk budget never takes these counts.

-- +goose NO TRANSACTION
-- +goose Up
CREATE TABLE IF NOT EXISTS site_counts (
    campaign     FixedString(12),
    field        LowCardinality(String),
    pc           UInt32,
    is_write     Bool,
    is_marked    Bool,
    initialising Bool,
    locks        LowCardinality(String) COMMENT 'sorted, with a tab between two',
    accesses     UInt64
) ENGINE = SummingMergeTree ORDER BY (campaign, field, pc, is_write, is_marked, initialising, locks)
SETTINGS non_replicated_deduplication_window = 1000, min_parts_to_merge_at_once = 24, min_bytes_for_wide_part = 1000000000;

CREATE OR REPLACE VIEW site_stats AS
SELECT c.campaign AS campaign, field, c.pc AS pc, function, file, line, is_write, is_marked, initialising,
    arrayFilter(name -> name != '', splitByChar('\t', toString(joined))) AS locks, count
FROM (
    SELECT campaign, field, pc, is_write, is_marked, initialising, locks AS joined, sum(accesses) AS count
    FROM site_counts GROUP BY ALL
) AS c LEFT ANY JOIN sites AS s ON c.campaign = s.campaign AND c.pc = s.pc;
