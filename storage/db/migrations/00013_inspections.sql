-- Which witnesses of results judged each run, and what they passed over.

-- +goose NO TRANSACTION
-- +goose Up
ALTER TABLE run_log ADD COLUMN IF NOT EXISTS judged Array(LowCardinality(String));

ALTER TABLE run_log ADD COLUMN IF NOT EXISTS unjudged Array(LowCardinality(String));

-- A row for each witness that had its say on a run, and for each exception that it made there.
CREATE OR REPLACE VIEW judgements AS
SELECT campaign, run_id, splitByString(': ', item)[1] AS witness, splitByString(': ', item)[2] AS exception
FROM run_log FINAL
ARRAY JOIN arrayMap(text -> toString(text), arrayConcat(judged, unjudged)) AS item;
