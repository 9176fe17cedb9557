-- For some types with their modifiers, the type that lies beneath the domains and the array.
WITH RECURSIVE beneath (root, given, type, modifier, is_array, depth) AS (
  SELECT type, modifier, type, modifier, false, 0
  FROM unnest({types}::oid[], {modifiers}::int4[]) wanted (type, modifier)
  UNION ALL
  SELECT root, given, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
    CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, is_array OR typtype <> 'd', depth + 1
  FROM beneath JOIN pg_type t ON t.oid = type
  WHERE typtype = 'd' OR NOT is_array AND t.oid = (SELECT typarray FROM pg_type e WHERE e.oid = t.typelem)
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
SELECT root, given, nspname, typname, modifier, is_array, typtype = 'e', typcategory = 'S', user_types,
  reported_type, reported_modifier
FROM base JOIN pg_type t ON t.oid = type JOIN pg_namespace n ON n.oid = typnamespace
