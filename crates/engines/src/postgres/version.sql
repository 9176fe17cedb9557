-- What a server shows at this moment. Two equal answers mean that nothing was committed between them.
-- It may run under any search path, and calls nothing volatile, which a pooler would send to the primary.
pg_catalog.concat_ws('|',
  pg_catalog.current_setting('in_hot_standby'),
  pg_catalog.pg_current_snapshot(),
  -- Which server, since when. A crash that its first process outlives can still lose commits and
  -- empty unlogged tables, and then every background process is new.
  EXTRACT(epoch FROM pg_catalog.pg_postmaster_start_time()),
  (SELECT pg_catalog.min(pid) FROM pg_catalog.pg_stat_get_activity(NULL)
   WHERE datid IS NULL AND usesysid IS NULL),
  -- The settings that shape answers, and that are not made for each query.
  current_user,
  pg_catalog.current_setting('array_nulls'),
  pg_catalog.current_setting('default_text_search_config'),
  pg_catalog.current_setting('gin_fuzzy_search_limit'),
  pg_catalog.current_setting('lc_monetary'),
  pg_catalog.current_setting('lc_numeric'),
  pg_catalog.current_setting('lc_time'),
  pg_catalog.current_setting('quote_all_identifiers'),
  pg_catalog.current_setting('timezone_abbreviations'),
  pg_catalog.current_setting('transform_null_equals'),
  pg_catalog.current_setting('xmlbinary'),
  pg_catalog.current_setting('xmloption'))
