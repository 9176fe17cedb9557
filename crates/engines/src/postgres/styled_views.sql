-- For each of some views, the parts of a session's style on which its rows cannot depend, at any depth.
-- A style is used only where a value is read from text or printed, so those places are looked for.
WITH RECURSIVE reached (root, oid) AS (
  SELECT oid, oid FROM pg_class WHERE oid = ANY ({tables}::oid[]) AND relkind = 'v'
  UNION
  SELECT root, refobjid
  FROM reached JOIN pg_class c USING (oid) JOIN pg_rewrite r ON ev_class = c.oid AND relkind = 'v'
    JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid AND refclassid = 'pg_class'::regclass
), trees AS (
  SELECT root, ev_action::text AS tree
  FROM reached JOIN pg_class c USING (oid) JOIN pg_rewrite ON ev_class = c.oid AND relkind = 'v' AND rulename = '_RETURN'
), parts (oid, part) AS (
  -- What printing each type depends on. A type that is not here may depend on anything.
  SELECT oid, CASE WHEN oid IN (1082, 1114, 1184) THEN 'DateStyle' WHEN oid = 1186 THEN 'IntervalStyle'
    WHEN oid IN (700, 701) THEN 'extra_float_digits' WHEN oid = 17 THEN 'bytea_output' ELSE '' END
  FROM pg_type
  WHERE typcategory IN ('B', 'E', 'S')
    OR oid IN (17, 20, 21, 23, 114, 700, 701, 1009, 1015, 1082, 1083, 1114, 1184, 1186, 1700, 2950, 3802)
), calls AS (
  SELECT root, p.*, EXISTS (SELECT FROM pg_type WHERE oid = ANY (proargtypes) AND typtype = 'p') AS takes_any
  FROM trees, regexp_matches(tree, ':(?:funcid|opfuncid|aggfnoid|winfnoid) (\d+)', 'g') AS found
    JOIN pg_proc p ON p.oid = found[1]::oid
), unknown (root) AS (
  SELECT root FROM reached JOIN pg_class c USING (oid)
  WHERE relkind = 'f' OR relrowsecurity OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v')
  UNION
  SELECT root FROM calls
  WHERE oid >= 16384 AND (takes_any OR provolatile <> 'i' OR prolang NOT IN (12, 13))
    OR 2275 = ANY (proargtypes) OR prorettype IN (2249, 2275)
    OR proname ~ '^(current_setting|set_config|pg_|ts_stat|ts_rewrite)|_to_xml|populate'
  UNION
  -- These read text as a type that may hold a date.
  SELECT root FROM trees WHERE tree ~ '[{{](TABLEFUNC|JSONEXPR) '
  UNION
  SELECT root FROM trees, regexp_matches(tree, ':resulttype (\d+) :resultcollid \d+ :coerceformat', 'g') AS found
    LEFT JOIN parts ON oid = found[1]::oid
  WHERE part IS NULL OR part IN ('DateStyle', 'IntervalStyle')
), printing (root) AS (
  SELECT root FROM trees WHERE tree ~ '[{{](COERCEVIAIO|XMLEXPR|JSONCONSTRUCTOREXPR) '
  UNION
  SELECT root FROM calls WHERE takes_any AND prorettype IN (25, 114, 142, 3802)
), printing_trees AS MATERIALIZED (
  -- `IS TRUE` makes this a lookup in a hash table. As a join it could be run again for each view.
  SELECT * FROM trees WHERE (root IN (TABLE printing)) IS TRUE
), printed AS (
  SELECT DISTINCT root, part
  FROM printing_trees, regexp_matches(tree, ':\w*typ(?:e|eid|id) (\d+)', 'gi') AS found
    JOIN pg_type t ON t.oid = found[1]::oid LEFT JOIN parts ON parts.oid = t.oid
), settings (wanted) AS (
  VALUES ('DateOrder'), ('DateStyle'), ('IntervalStyle'), ('extra_float_digits'), ('bytea_output')
)
SELECT root, wanted FROM (SELECT root FROM reached EXCEPT TABLE unknown) AS known, settings
EXCEPT
SELECT root, wanted FROM printed, settings WHERE wanted <> 'DateOrder' AND (part IS NULL OR part = wanted)
ORDER BY root, wanted
