-- +goose NO TRANSACTION
-- +goose Up

-- A merge compresses its traces anew, which costs as much as their inserts did. With this base, one
-- that would take in the result of another must wait, so most traces are merged once and not thrice.
ALTER TABLE traces MODIFY SETTING merge_selector_base = 20;

ALTER TABLE sites MODIFY SETTING min_parts_to_merge_at_once = 12;

ALTER TABLE lock_sites MODIFY SETTING min_parts_to_merge_at_once = 12;
