-- Each readable column of some tables. It joins nothing, so stale statistics cannot spoil its plan.
SELECT attrelid, attnum, attname, atttypid, atttypmod, attnotnull, attgenerated = 'v',
  CASE WHEN attcollation NOT IN (0, 100) THEN (
    SELECT json_build_array(nspname, collname) FROM pg_collation c JOIN pg_namespace n ON n.oid = collnamespace
    WHERE c.oid = attcollation AND collname <> 'default'
  ) END
FROM pg_attribute
WHERE attrelid = ANY ({tables}::oid[]) AND attnum > 0 AND NOT attisdropped
  -- The first test spares the server loading each column into its cache.
  AND (has_table_privilege(attrelid, 'SELECT') OR has_column_privilege(attrelid, attnum, 'SELECT'))
ORDER BY attrelid, attnum
