-- Each overload of some functions, by schema and name. Of its types, the result's comes first.
WITH RECURSIVE wanted AS (
  SELECT p.*, nspname,
    EXISTS (SELECT FROM unnest(proconfig) setting WHERE setting ILIKE 'timezone=%') AS sets_zone
  FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
  WHERE (nspname::text, proname::text) IN (SELECT * FROM unnest({schemas}, {names}))
), beneath (function, place, declared, type, is_array, depth) AS (
  SELECT oid, place, type, type, false, 0
  FROM wanted, unnest(prorettype || proargtypes::oid[]) WITH ORDINALITY AS listed (type, place)
  UNION ALL
  SELECT function, place,
    -- A cast to a domain over varchar(n) would cut a long argument short, where a call refuses it.
    CASE WHEN typcategory = 'S' AND typtypmod >= 0 AND NOT is_array THEN typbasetype
      ELSE declared END,
    CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, is_array OR typtype <> 'd', depth + 1
  FROM beneath JOIN pg_type t ON t.oid = type
  WHERE typtype = 'd' OR NOT is_array
    AND EXISTS (SELECT FROM pg_type e WHERE e.oid = t.typelem AND e.typarray = t.oid)
), base AS (
  SELECT DISTINCT ON (function, place) * FROM beneath ORDER BY function, place, depth DESC
), typed AS (
  SELECT function,
    json_agg(
      json_build_array(json_build_array(dn.nspname, d.typname),
        n.nspname, t.typname, t.typcategory = 'S', is_array)
      ORDER BY place) AS types,
    bool_or(t.typtype = 'p' AND place > 1) AS takes_any,
    bool_or(t.typtype = 'p' AND place = 1) AS returns_any,
    bool_or(t.oid = 'timestamptz'::regtype) AS has_instant
  FROM base JOIN pg_type t ON t.oid = type JOIN pg_namespace n ON n.oid = t.typnamespace
    JOIN pg_type d ON d.oid = declared JOIN pg_namespace dn ON dn.oid = d.typnamespace
  GROUP BY function
)
SELECT nspname, proname, types, pronargdefaults, reads_zone,
  CASE
    WHEN provariadic <> 0 THEN 'variadic'
    WHEN takes_any THEN 'polymorphic'
    WHEN prokind <> 'f' THEN 'not plain'
    WHEN proretset THEN 'rows'
    WHEN returns_any THEN 'no value'
    WHEN provolatile = 'v' THEN 'volatile'
    WHEN NOT has_schema_privilege(pronamespace, 'USAGE')
      OR NOT has_function_privilege(oid, 'EXECUTE') THEN 'forbidden'
    WHEN reads_zone
      AND prosrc ~* '''[-/., a-z0-9]*\m((19|20)\d\d(\d\d\d\d)?|today|tomorrow|yesterday)\M'
      THEN 'date'
    ELSE ''
  END
FROM wanted JOIN typed ON function = oid,
  -- Functions of a timestamptz are often declared IMMUTABLE though they read the zone.
  LATERAL (SELECT NOT sets_zone AND (provolatile <> 'i' OR has_instant) AS reads_zone) AS judged
ORDER BY oid
