-- Each readable column of some tables, with the type that lies beneath its domains and its array.
WITH RECURSIVE wanted AS (
  SELECT * FROM pg_attribute
  WHERE attrelid = ANY ({tables}::oid[]) AND attnum > 0 AND NOT attisdropped
    AND has_column_privilege(attrelid, attnum, 'SELECT')
), beneath (root, given, type, modifier, is_array, depth) AS (
  SELECT DISTINCT atttypid, atttypmod, atttypid, atttypmod, false, 0 FROM wanted
  UNION ALL
  SELECT root, given, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
    CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, is_array OR typtype <> 'd', depth + 1
  FROM beneath JOIN pg_type t ON t.oid = type
  WHERE typtype = 'd' OR NOT is_array AND EXISTS (SELECT FROM pg_type e WHERE e.oid = t.typelem AND e.typarray = t.oid)
), base AS (
  SELECT DISTINCT ON (root, given) root, given, type, modifier, is_array,
    json_agg(json_build_array(nspname, typname)) FILTER (WHERE t.oid >= 16384 AND coalesce(relkind, 'c') = 'c')
      OVER (PARTITION BY root, given) AS user_types,
    first_value(type) OVER reported AS reported_type, first_value(modifier) OVER reported AS reported_modifier
  FROM beneath JOIN pg_type t ON t.oid = type JOIN pg_namespace n ON n.oid = typnamespace
    LEFT JOIN pg_class c ON c.oid = typrelid
  -- RowDescription looks through domains, but not into an array.
  WINDOW reported AS (PARTITION BY root, given ORDER BY is_array, depth DESC)
  ORDER BY root, given, depth DESC
)
SELECT attrelid, attname,
  (
        SELECT array_position(conkey, attnum) FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid
    WHERE conrelid = attrelid AND contype = 'p' AND attnum = ANY (conkey) AND NOT condeferrable
      AND (relkind = 'p' OR NOT relhassubclass)
      AND NOT EXISTS (SELECT FROM unnest(conkey) part WHERE NOT has_column_privilege(conrelid, part, 'SELECT'))
  ),
  n.nspname, t.typname, modifier, is_array, t.typtype = 'e', t.typcategory = 'S', cn.nspname, collname, user_types,
  reported_type, reported_modifier, attnotnull, atttypid,
  EXISTS (
    SELECT FROM pg_index
    WHERE indrelid = attrelid AND indkey[0] = attnum AND indisvalid AND indpred IS NULL
      AND (indisunique AND indnkeyatts = 1 OR NOT EXISTS (
        SELECT FROM pg_class r JOIN pg_namespace s ON s.oid = relnamespace, pg_stats
        WHERE r.oid = indrelid AND (schemaname, tablename, pg_stats.attname) = (s.nspname, relname, wanted.attname)
          AND most_common_freqs[1] > 0.01))
    ),
    attgenerated = 'v'
FROM wanted JOIN base ON (root, given) = (atttypid, atttypmod)
  JOIN pg_type t ON t.oid = type JOIN pg_namespace n ON n.oid = t.typnamespace
  LEFT JOIN pg_collation c ON c.oid = attcollation AND collname <> 'default'
  LEFT JOIN pg_namespace cn ON cn.oid = collnamespace
ORDER BY attrelid, attnum
