-- The columns of some tables that an index starts with, and of which no value is common.
SELECT indrelid, indkey[0]
FROM pg_index
WHERE indrelid = ANY ({tables}::oid[]) AND indisvalid AND indpred IS NULL
  AND (indisunique AND indnkeyatts = 1 OR (
    -- A subquery of its own, so that the statistics are sought by name and never scanned.
    SELECT (
      SELECT coalesce(max(most_common_freqs[1]), 0) <= 0.01 FROM pg_stats
      WHERE schemaname = nspname AND tablename = relname AND pg_stats.attname = a.attname
    )
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, pg_attribute a
    WHERE c.oid = indrelid AND attrelid = indrelid AND attnum = indkey[0]
  ))
