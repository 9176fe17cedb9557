-- Whether every transaction that a snapshot counts as ended has told the other sessions what it
-- changed in the catalog. It does so after its commit shows, and before it gives up its own lock.
-- A snapshot lists no subtransactions, so a session's locks are judged together.
NOT EXISTS (
  SELECT FROM pg_catalog.pg_locks, CAST({snapshot} AS pg_catalog.pg_snapshot) AS taken
  WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND granted
  GROUP BY virtualtransaction
  HAVING pg_catalog.bool_or(pg_catalog.age(transactionid)
      > pg_catalog.age(pg_catalog.xid(pg_catalog.pg_snapshot_xmax(taken))))
    AND NOT pg_catalog.bool_or(transactionid = ANY (ARRAY(
      SELECT pg_catalog.xid(running) FROM pg_catalog.pg_snapshot_xip(taken) AS running))))
