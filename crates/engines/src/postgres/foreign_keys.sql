-- The foreign keys of some tables, without the copies that PostgreSQL makes for each partition.
SELECT conrelid, own, nspname, relname, referenced
FROM pg_constraint k JOIN pg_class c ON c.oid = confrelid JOIN pg_namespace n ON n.oid = relnamespace,
  LATERAL (
    SELECT json_agg(a.attname ORDER BY place) AS own, json_agg(b.attname ORDER BY place) AS referenced
    FROM unnest(conkey, confkey) WITH ORDINALITY pair (here, there, place)
      JOIN pg_attribute a ON (a.attrelid, a.attnum) = (conrelid, here)
      JOIN pg_attribute b ON (b.attrelid, b.attnum) = (confrelid, there)
  ) names
WHERE conrelid = ANY ({tables}::oid[]) AND contype = 'f' AND conparentid = 0
ORDER BY conrelid, conname
