-- Some types, by schema and name, less the arrays and the built-in ones among them.
SELECT t.oid, typarray, nspname, typname, typtype, typcategory, typlen,
  to_json(ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)),
  coalesce(rngsubtype, typbasetype), coalesce(proname, '-')
FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace
  LEFT JOIN pg_range ON rngtypid = t.oid LEFT JOIN pg_proc p ON p.oid = typreceive
WHERE (nspname::text, typname::text) IN (SELECT * FROM unnest({schemas}, {names})) AND t.oid >= 16384
  AND NOT EXISTS (SELECT FROM pg_type e WHERE e.oid = t.typelem AND e.typarray = t.oid)
ORDER BY t.oid
