-- The name goes to a view. This step stands alone, so that running it twice never renames that view.

-- +goose NO TRANSACTION
-- +goose Up
RENAME TABLE IF EXISTS records TO record_rows;
