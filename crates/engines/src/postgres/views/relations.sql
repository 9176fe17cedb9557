-- The views among some tables, and all that they read at any depth: facts as JSON, and a view's stored query.
WITH RECURSIVE edge AS (
  SELECT DISTINCT ev_class AS reader, refobjid AS source
  FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid
  WHERE rulename = '_RETURN' AND r.oid >= 16384 AND refclassid = 'pg_class'::regclass AND refobjid <> ev_class
), reached (oid) AS (
  SELECT ev_class FROM pg_rewrite WHERE ev_class = ANY ({tables}::oid[]) AND rulename = '_RETURN'
  UNION
  SELECT source FROM reached JOIN edge ON reader = oid
), remote (oid) AS (
  SELECT ftrelid FROM pg_foreign_table
  UNION
  SELECT inhparent FROM remote JOIN pg_inherits ON inhrelid = oid
), secured AS (
  SELECT reader, t.oid, t.relowner, t.relforcerowsecurity
  FROM pg_class t JOIN edge ON source = t.oid WHERE t.relrowsecurity
), described AS (
  SELECT c.oid, c.relnamespace, c.relname, c.relkind, c.relowner, c.reloptions, c.relrowsecurity,
    coalesce(is_invoker, false) AS is_invoker, coalesce(is_barrier, false) AS is_barrier
  FROM reached JOIN pg_class c USING (oid), LATERAL (
    SELECT bool_or(CASE option_name WHEN 'security_invoker' THEN option_value::bool END) AS is_invoker,
      bool_or(CASE option_name WHEN 'security_barrier' THEN option_value::bool END) AS is_barrier
    FROM pg_options_to_table(reloptions)
  ) AS options
), restricted AS (
  SELECT reader FROM secured s JOIN described v ON v.oid = reader
  WHERE CASE WHEN is_invoker THEN row_security_active(s.oid)
    ELSE relforcerowsecurity OR NOT pg_has_role(v.relowner, s.relowner, 'USAGE') END
)
SELECT json_build_object(
    'oid', c.oid::int8, 'schema', nspname, 'name', relname, 'is_view', relkind = 'v',
    'is_stored', relkind IN ('r', 'p', 'm') AND c.oid NOT IN (TABLE remote),
    'owner', relowner::int8, 'options', coalesce(reloptions::text, ''),
    'is_invoker', is_invoker, 'is_barrier', is_barrier,
    'has_row_security', relrowsecurity, 'meets_row_security', c.oid IN (TABLE restricted),
    'version', r.xmin::text,
    'columns', (
      SELECT coalesce(json_object_agg(attnum, json_build_object(
        'name', attname, 'is_virtual', attgenerated = 'v',
        'is_selective', EXISTS (
          SELECT FROM pg_index
          WHERE indrelid = attrelid AND indkey[0] = attnum AND indisvalid AND indpred IS NULL
            AND (indisunique AND indnkeyatts = 1 OR EXISTS (
              SELECT FROM pg_stats s
              WHERE (schemaname, tablename, s.attname) = (nspname, relname, a.attname)
                AND coalesce(most_common_freqs[1], 0) <= 0.01))))), json_build_object())
      FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)),
  ev_action
FROM described c JOIN pg_namespace n ON n.oid = relnamespace
  LEFT JOIN pg_rewrite r ON ev_class = c.oid AND rulename = '_RETURN'
