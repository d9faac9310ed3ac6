-- Source lines for forced orders, which may start at a lock.

-- +goose NO TRANSACTION
-- +goose Up

-- The pcs of coverage: blocks for a branch edge, sites for an alias pair, and sites or locks for a forced order.
CREATE OR REPLACE VIEW code_places AS
SELECT kernel, pc, function, file, line FROM block_sites
UNION ALL
SELECT kernel, pc, function, file, line FROM sites AS s INNER JOIN campaigns AS c ON toString(s.campaign) = c.campaign
UNION ALL
SELECT kernel, pc, function, file, line
FROM lock_sites AS s INNER JOIN campaigns AS c ON toString(s.campaign) = c.campaign;
