-- The foreign keys of some tables, and those that only their partitions have. The copies that
-- PostgreSQL makes for each partition of the table that is referred to are left out.
WITH RECURSIVE part (wanted, relid) AS (
  SELECT wanted, wanted FROM unnest({tables}::oid[]) wanted
  UNION ALL
  SELECT wanted, inhrelid FROM part JOIN pg_inherits ON inhparent = relid
    JOIN pg_class child ON child.oid = inhrelid AND relispartition
)
SELECT wanted, own, nspname, relname, referenced, bool_and(conrelid <> wanted), NOT bool_and(convalidated)
FROM part
  JOIN pg_constraint k ON conrelid = relid AND contype = 'f'
  JOIN pg_class c ON c.oid = confrelid JOIN pg_namespace n ON n.oid = relnamespace,
  LATERAL (
    SELECT json_agg(a.attname ORDER BY place)::text AS own, json_agg(b.attname ORDER BY place)::text AS referenced
    FROM unnest(conkey, confkey) WITH ORDINALITY pair (here, there, place)
      JOIN pg_attribute a ON (a.attrelid, a.attnum) = (conrelid, here)
      JOIN pg_attribute b ON (b.attrelid, b.attnum) = (confrelid, there)
  ) names
WHERE NOT EXISTS (SELECT FROM pg_constraint p WHERE p.oid = k.conparentid AND p.confrelid <> k.confrelid)
GROUP BY wanted, own, nspname, relname, referenced
ORDER BY wanted, min(conname::text)
