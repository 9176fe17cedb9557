-- Whether nothing but a commit can change what some tables and operators give.
WITH RECURSIVE reached (oid, is_in_view) AS (
  SELECT to_regclass(name)::oid, false FROM unnest({tables}) name
  UNION
  SELECT next.* FROM reached, LATERAL (
    SELECT inhrelid, is_in_view FROM pg_inherits WHERE inhparent = reached.oid
    UNION ALL
    -- From the definition itself, since pg_depend leaves the system's own relations out.
    SELECT found[1]::oid, true
    FROM pg_class c JOIN pg_rewrite ON ev_class = c.oid,
      regexp_matches(ev_action::text, ':relid ([1-9]\d*)', 'g') AS found
    WHERE c.oid = reached.oid AND relkind = 'v' AND rulename = '_RETURN'
  ) AS next
), trees AS (
  SELECT ev_action::text AS tree FROM pg_rewrite
  WHERE ev_class = ANY (ARRAY(SELECT oid FROM reached)) AND rulename = '_RETURN'
    AND (SELECT relkind FROM pg_class WHERE oid = ev_class) = 'v'
), added (function) AS (
  -- What the database has added, and a query can call without naming it.
  SELECT oprcode::oid FROM pg_operator WHERE oid >= 16384 AND oprname = ANY ({operators}::name[])
  UNION ALL
  SELECT castfunc FROM pg_cast WHERE oid >= 16384
  UNION ALL
  SELECT unnest(ARRAY[typinput, typoutput]::oid[]) FROM pg_type WHERE oid >= 16384 AND typtype = 'b'
), faults AS (
  SELECT FROM reached
  WHERE (SELECT c.oid >= 16384 AND relkind IN ('r', 'p', 'm', 'v') AND relam IN (0, 2)
           -- A view reads as its owner, whom row security may bind though it spares this login.
           AND NOT (relrowsecurity AND (is_in_view OR row_security_active(c.oid)))
           AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v')
         FROM pg_class c WHERE c.oid = reached.oid) IS NOT TRUE
  UNION ALL
  -- Its tables look ordinary, but other servers hold their rows.
  SELECT FROM pg_extension WHERE extname = 'citus'
  UNION ALL
  SELECT FROM added
  WHERE CASE WHEN function >= 16384
    THEN (SELECT provolatile <> 'i' OR prolang NOT IN (12, 13) FROM pg_proc WHERE oid = function) END
  UNION ALL
  SELECT FROM trees, regexp_matches(tree, '[{{]([A-Z_]+)', 'g') AS found
  WHERE found[1] <> ALL (ARRAY['AGGREF', 'ALIAS', 'ARRAYCOERCEEXPR', 'ARRAYEXPR', 'BOOLEANTEST', 'BOOLEXPR',
    'CASE', 'CASEEXPR', 'CASETESTEXPR', 'CASEWHEN', 'COALESCE', 'COALESCEEXPR', 'COERCEVIAIO', 'COLLATE',
    'COLLATEEXPR', 'COMMONTABLEEXPR', 'CONST', 'DISTINCTEXPR', 'FIELDSELECT', 'FROMEXPR', 'FUNCEXPR',
    'GROUPINGFUNC', 'GROUPINGSET', 'JOINEXPR', 'MINMAX', 'MINMAXEXPR', 'NULLIFEXPR', 'NULLTEST', 'OPEXPR',
    'PARAM', 'QUERY', 'RANGETBLENTRY', 'RANGETBLFUNCTION', 'RANGETBLREF', 'RELABELTYPE', 'ROW', 'ROWEXPR',
    'RTE', 'RTEPERMISSIONINFO', 'SCALARARRAYOPEXPR', 'SETOPERATIONSTMT', 'SORTGROUPCLAUSE', 'SUBLINK',
    'SUBSCRIPTINGREF', 'TARGETENTRY', 'VAR', 'WHEN', 'WINDOWCLAUSE', 'WINDOWFUNC'])
  UNION ALL
  -- A system column, such as xmax, changes without a commit.
  SELECT FROM trees WHERE strpos(tree, ':varattno -') > 0
  UNION ALL
  -- A text that is read as a date may say "today".
  SELECT FROM trees, regexp_matches(tree, ':resulttype (\d+) :resultcollid \d+ :coerceformat', 'g') AS found
  WHERE (SELECT typcategory NOT IN ('B', 'E', 'N', 'S') AND oid NOT IN (114, 2950, 3802)
         FROM pg_type WHERE oid = found[1]::oid)
  UNION ALL
  SELECT FROM trees, regexp_matches(tree, ':(?:funcid|opfuncid|aggfnoid|winfnoid) (\d+)', 'g') AS found
  WHERE (SELECT CASE
      -- A time with a zone is made with the offset that the zone has today.
      WHEN 1266 = ANY (prorettype || proargtypes::oid[]) THEN false
      WHEN oid >= 16384 THEN provolatile = 'i' AND prolang = 13
      ELSE provolatile = 'i' OR provolatile = 's' AND (proname = ANY ({functions}::name[])
        OR proname ~ '^(anytextcat|textanycat|(date|interval|timestamp|timestamptz)_(eq|ne|[lg][te]|pl|mi)_.*)$')
      END
    FROM pg_proc WHERE oid = found[1]::oid) IS NOT TRUE
)
SELECT NOT EXISTS (TABLE faults), {version}
