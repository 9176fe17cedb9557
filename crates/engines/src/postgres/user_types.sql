-- Some types by schema and name, and all that they are made of, less the arrays and the built-in ones.
WITH RECURSIVE wanted (oid) AS (
  SELECT t.oid FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace
  WHERE (nspname::text, typname::text) IN (SELECT * FROM unnest({schemas}, {names})) AND t.oid >= 16384
  UNION
  SELECT part.oid FROM wanted JOIN pg_type t USING (oid),
    LATERAL (
      SELECT unnest(ARRAY[typbasetype, typelem])
      UNION ALL SELECT unnest(ARRAY[rngsubtype, rngmultitypid]) FROM pg_range WHERE rngtypid = t.oid
      UNION ALL SELECT rngtypid FROM pg_range WHERE rngmultitypid = t.oid
      UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0
    ) parts (oid) JOIN pg_type part ON part.oid = parts.oid LEFT JOIN pg_class c ON c.oid = part.typrelid
  -- A table's row type would name the table.
  WHERE part.oid >= 16384 AND coalesce(relkind, 'c') = 'c'
)
SELECT t.oid, typarray, nspname, typname, typtype, typcategory, typlen,
  to_json(ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)),
  coalesce(r.rngsubtype, m.rngtypid, typbasetype), coalesce(proname, '-'), typtypmod, typnotnull,
  to_json(ARRAY(
    SELECT json_build_array(attname, atttypid::int8, atttypmod)
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE attrelid = typrelid AND relkind = 'c' AND attnum > 0 AND NOT attisdropped ORDER BY attnum)),
  (
    SELECT json_build_array(extname, extversion) FROM pg_depend JOIN pg_extension x ON x.oid = refobjid
    WHERE classid = 'pg_type'::regclass AND objid = t.oid AND deptype = 'e'
  )
FROM wanted JOIN pg_type t USING (oid) JOIN pg_namespace n ON n.oid = typnamespace
  LEFT JOIN pg_range r ON r.rngtypid = t.oid LEFT JOIN pg_range m ON m.rngmultitypid = t.oid
  LEFT JOIN pg_proc p ON p.oid = typreceive
WHERE NOT EXISTS (SELECT FROM pg_type e WHERE e.oid = t.typelem AND e.typarray = t.oid)
ORDER BY t.oid
