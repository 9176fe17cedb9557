-- Ranges and records that are made of plain built-in types, and that no column is made of. They
-- hold no data, run no function of the database's own, and tell of no table.
WITH candidates (type, parts) AS (
  SELECT unnest(ARRAY[rngtypid, rngmultitypid]), ARRAY[rngsubtype] FROM pg_range
  UNION ALL
  SELECT reltype, ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped)
  FROM pg_class c WHERE relkind = 'c'
)
SELECT typname, nspname
FROM candidates JOIN pg_type t ON t.oid = type JOIN pg_namespace n ON n.oid = typnamespace
WHERE nspname = ANY ({schemas})
  AND NOT EXISTS (
    SELECT FROM pg_type part
    WHERE part.oid = ANY (parts) AND (part.oid >= 10000 OR typtype = 'c' OR typname ~ '^_?(reg|aclitem|pg_)')
  )
  AND NOT EXISTS (
    SELECT FROM pg_depend
    WHERE refclassid = 'pg_type'::regclass AND refobjid IN (t.oid, t.typarray) AND deptype = 'n'
      AND classid IN ('pg_class'::regclass, 'pg_type'::regclass)
  )
