-- The move that made each exploring run, and the profile of each campaign.

-- +goose NO TRANSACTION
-- +goose Up
ALTER TABLE run_log ADD COLUMN IF NOT EXISTS origin LowCardinality(String);

ALTER TABLE campaign_log ADD COLUMN IF NOT EXISTS profile String;

CREATE OR REPLACE VIEW runs AS
SELECT campaign, run_id, fs, outcome, purpose, records, accesses, reset_us, guest_us, finished_at, program, results, origin
FROM run_log FINAL;

CREATE OR REPLACE VIEW campaigns AS SELECT * FROM campaign_log FINAL;
