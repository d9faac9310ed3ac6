-- The extras of each campaign's target.

-- +goose NO TRANSACTION
-- +goose Up
ALTER TABLE campaign_log ADD COLUMN IF NOT EXISTS extras Array(String);

CREATE OR REPLACE VIEW campaigns AS SELECT * FROM campaign_log FINAL;
