-- The built-in functions that are not volatile and give one value, each with the name of its `Risk`.
-- Then the equality operators of the types that sort without fail.
WITH known AS (
  SELECT oid, proargtypes::oid[] && '{19, 25, 1042, 1043}' AS is_textual,
    proleakproof AND proname <> 'starts_with' AND (prorettype = 16 OR oid IN (SELECT castfunc FROM pg_cast))
      OR prosrc ~ '^(numeric|enum|date|timestamp|timestamptz)_(eq|ne|lt|le|gt|ge)(_date|_timestamp|_timestamptz)?$'
      OR prosrc IN ('lower', 'upper') AND (getdatabaseencoding() = 'UTF8'
        OR pg_encoding_max_length(pg_char_to_encoding(getdatabaseencoding())) = 1)
      OR prosrc IN ('int2_numeric', 'int4_numeric', 'int8_numeric', 'rtrim1',
        'jsonb_object_field', 'jsonb_object_field_text', 'window_row_number', 'window_rank', 'window_dense_rank')
      OR prokind = 'a' AND (proname IN ('count', 'bool_and', 'bool_or', 'every')
        OR proname IN ('min', 'max') AND prorettype NOT IN (2249, 2277)
        OR proname IN ('sum', 'avg') AND proargtypes[0] IN (20, 21, 23)) AS is_total,
    CASE WHEN prosrc IN ('textlike', 'textnlike') THEN 'pattern'
      WHEN prokind = 'a' AND proname IN ('sum', 'avg') AND proargtypes[0] = 1700 THEN 'sum'
      WHEN prosrc = 'now' THEN 'clock'
      WHEN prosrc ~ '^((date|timestamp|timestamptz)_(pl|mi)_interval|date_(pli|mii))$' AND (
        -- A step's size is read from its bytes, so the server must be little-endian, as this `true` shows.
        SELECT bool_or(strpos(proargdefaults::text, ':constvalue 1 [ 1 0 ') > 0)
        FROM pg_proc WHERE proname = 'jsonb_set' AND oid < 10000
      ) THEN 'shift'
      WHEN prosrc IN ('timestamp_trunc', 'timestamptz_trunc') THEN 'truncation'
      WHEN prosrc ~ '^(date|timestamp|timestamptz)_(date|timestamp|timestamptz)$' THEN 'conversion'
      WHEN provolatile = 'i' AND prokind = 'f' THEN 'row'
      ELSE 'any' END AS risk
  FROM pg_proc WHERE oid < 10000 AND provolatile <> 'v' AND NOT proretset
)
SELECT oid, CASE WHEN NOT is_total THEN risk WHEN is_textual THEN 'collation' ELSE 'none' END FROM known
UNION ALL
SELECT o.oid, 'none' FROM pg_operator o JOIN known ON known.oid = oprcode
WHERE o.oid < 10000 AND oprname = '=' AND is_total
