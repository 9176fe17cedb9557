-- Those of some tables that are views, partitions or have generated columns, and all that they lead to.
WITH RECURSIVE edge (relation, source, is_parent) AS (
  SELECT ev_class, refobjid, false
  FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid
  WHERE rulename = '_RETURN' AND r.oid >= 16384 AND refclassid = 'pg_class'::regclass AND refobjid <> ev_class
  UNION
  SELECT inhrelid, inhparent, true FROM pg_inherits
), reached (oid) AS (
  SELECT oid FROM unnest({tables}::oid[]) oid
  WHERE oid IN (SELECT relation FROM edge UNION SELECT ev_class FROM pg_rewrite UNION SELECT adrelid FROM pg_attrdef
                JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum) WHERE attgenerated <> '')
  UNION
  SELECT source FROM reached JOIN edge ON relation = oid
), linked AS (
  SELECT relation,
    json_agg(json_build_array(nspname, relname)) FILTER (WHERE NOT is_parent) AS reads,
    json_agg(json_build_array(nspname, relname)) FILTER (WHERE is_parent) AS parents
  FROM edge JOIN pg_class c ON c.oid = source JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relation IN (TABLE reached) GROUP BY relation
)
SELECT nspname, relname, CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid) END,
  (SELECT coalesce(json_agg(json_build_array(attname, pg_get_expr(adbin, adrelid)) ORDER BY attnum), '[]')
   FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) AND attgenerated <> ''
   WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
  coalesce(reads, '[]'), coalesce(parents, '[]'),
    -- A function that a view calls, and that may read tables.
    (SELECT min(proname::text)
     FROM pg_rewrite r JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
         JOIN pg_proc p ON d.refclassid = 'pg_proc'::regclass AND d.refobjid = p.oid
     WHERE ev_class = c.oid AND rulename = '_RETURN' AND p.oid >= 16384 AND provolatile <> 'i'
         AND NOT EXISTS (SELECT FROM pg_depend e WHERE e.classid = d.refclassid AND e.objid = p.oid AND e.deptype = 'e'))
FROM reached JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace
LEFT JOIN linked ON relation = c.oid
