-- The catalog's functions, for the tables of tests/lookups.rs. Each statement has the same answer
-- on every version of PostgreSQL.

-- Names and OIDs.
select 'items'::regclass, ' PUBLIC . items'::regclass, '"Odd"'::regclass, 'pg_class'::regclass::oid, 'information_schema.tables'::regclass, 0::regclass, 7::regclass
select 'int'::regtype, 'varchar(3)[]'::regtype, 'double precision'::regtype, '"char"'::regtype, 'items'::regtype, '{int4,NULL,_text}'::regtype[]
select 'now'::regproc, 870::regproc, 'lower(text)'::regprocedure::oid, 'round(numeric(5,2), int)'::regprocedure, 'now()'::regprocedure
select '||/'::regoper, 96::regoper, '+(int,int)'::regoperator, '-(none, int8)'::regoperator, 0::regoper
select 'public'::regnamespace, 'pg_monitor'::regrole::oid, '"C"'::regcollation, 100::regcollation, 'simple'::regdictionary
select to_regclass('nothing'), to_regclass('no.items'), to_regtype('nothing'), to_regproc('lower'), to_regoper('+'), to_regrole('nobody'), to_regnamespace('no'), to_regcollation('no')
select to_regclass('items_pkey'), to_regproc('pg_catalog.now'), to_regprocedure('abs(numeric)'), to_regoperator('+(int4,int4)'), to_regprocedure('abs(text)')
select 'nothing'::regclass
select 'two words'::regclass
select 'one.two.three.four'::regclass
select 'lower'::regproc
select 'lower'::regprocedure
select '+(int)'::regoperator
select 'int + 1'::regtype
select 'no.int4'::regtype
select 'nobody'::regrole
select 'no'::regnamespace
select relname, pg_table_is_visible(oid) from pg_class where relname in ('items', 'tables', 'pg_am')
select pg_type_is_visible(23), pg_function_is_visible(870), pg_operator_is_visible(96), pg_opclass_is_visible(1978), pg_ts_dict_is_visible(3765), pg_collation_is_visible(7)

-- Types.
select format_type(t, m) from (values (1042, -1), (1042, 9), (1014, null), (1043, 2), (1560, -1), (1562, 7), (1700, 655366), (1184, 3), (1266, 0), (30, -1), (23, 5), (0, 0), (7, 0), (null, 1)) v (t, m)
select format_type(1186, m), information_schema._pg_interval_type(1186, m), information_schema._pg_datetime_precision(1186, m) from unnest(array[-1, 2147418115, 470286339, 327679, 458751]) m
select information_schema._pg_char_max_length(t, m), information_schema._pg_char_octet_length(t, m), information_schema._pg_numeric_precision(t, m), information_schema._pg_numeric_scale(t, m), information_schema._pg_numeric_precision_radix(t, m) from (values (25, -1), (1043, 14), (1560, 3), (21, -1), (701, -1), (1700, -1), (1700, 655366)) v (t, m)
select information_schema._pg_truetypid(a, t), information_schema._pg_truetypmod(a.*, t.*) from pg_attribute a join pg_type t on t.oid = a.atttypid where a.attrelid = 'information_schema.schemata'::regclass and a.attnum > 0
select oidvectortypes(proargtypes) from pg_proc where proname = 'date_trunc'

-- Tables, keys and indexes.
select pg_get_constraintdef(oid), pg_get_indexdef(conindid), pg_get_indexdef(conindid, 0, true), pg_get_indexdef(conindid, 1, true), pg_get_indexdef(conindid, 9, true) from pg_constraint where contype = 'p' and connamespace = 'public'::regnamespace
select pg_get_indexdef('pg_depend_reference_index'::regclass), information_schema._pg_index_position('pg_depend_reference_index'::regclass, 5::int2)
select p, pg_index_has_property('items_pkey', p), pg_index_column_has_property('items_pkey', 1, p), pg_index_column_has_property('items_pkey', 2, p) from unnest('{asc,DESC,nulls_last,clusterable,bogus}'::text[]) p
select amname, p, pg_indexam_has_property(oid, p) from pg_am, unnest('{can_order,can_unique,can_multi_col,can_exclude,can_include,asc}'::text[]) p
select pg_get_serial_sequence('items', 'id'), pg_get_viewdef('items'), pg_partition_root('items'), row_security_active('items'), pg_relation_is_publishable('items'), pg_relation_size(7), col_description('items'::regclass, 9)
select pg_get_serial_sequence('items', 'nothing')
select * from pg_partition_tree('items')
select pg_relation_is_updatable('items', false), pg_relation_is_updatable('pg_tables', false), pg_column_is_updatable('items', 1::int2, false)

-- Functions, and objects of any kind.
select pg_get_function_arguments(oid), pg_get_function_identity_arguments(oid), pg_get_function_result(oid) from pg_proc where proname in ('make_interval', 'jsonb_delete', 'json_each', 'mode', 'rank', 'percentile_cont', 'normalize')
select pg_get_functiondef(870), pg_get_functiondef('jsonb_set'::regproc), pg_get_function_arg_default('jsonb_set'::regproc, 4), pg_get_functiondef(7)
select pg_get_functiondef('sum(int)'::regprocedure)
select pg_describe_object(c::regclass, o, 0), i.* from (values ('pg_type', 1009), ('pg_proc', 870), ('pg_proc', 2108), ('pg_operator', 96), ('pg_namespace', 11), ('pg_opclass', 1978), ('pg_collation', 950), ('pg_class', 7)) v (c, o), pg_identify_object(c::regclass, o, 0) i
select pg_describe_object(1259, '"Odd"'::regclass, 1), pg_identify_object(1259, '"Odd"'::regclass, 1)

-- Privileges.
select p, has_table_privilege('items', p), has_table_privilege('pg_authid', p), has_table_privilege('pg_settings', p), has_table_privilege('public', 'items', p), has_table_privilege('pg_write_all_data', 'items', p) from unnest(array['select', 'Insert, UPDATE', 'select with grant option']) p
select has_column_privilege('items', 'label', 'select'), has_column_privilege('items', 9::int2, 'select'), has_any_column_privilege('items', 'update'), has_table_privilege(7, 'select')
select has_schema_privilege('public', 'usage'), has_schema_privilege('pg_toast', 'usage'), has_database_privilege(current_database(), 'create'), has_type_privilege('int', 'usage'), has_language_privilege('sql', 'usage'), has_tablespace_privilege('pg_default', 'create')
select has_function_privilege('now()', 'execute'), has_function_privilege('pg_reload_conf()', 'execute')
select pg_has_role(current_user, 'member'), pg_has_role('pg_monitor', 'usage'), pg_has_role('pg_monitor', 'pg_read_all_stats', 'usage'), pg_get_userbyid(3373), pg_get_userbyid(7)
select has_table_privilege('items', 'execute')
select has_table_privilege('nobody', 'items', 'select')
select has_column_privilege('items', 'nothing', 'select')
select has_sequence_privilege('items', 'usage')
select has_server_privilege('nothing', 'usage')
select k, acldefault(k::"char", 3373) from unnest('{c,s,d,f,l,L,n,t,F,S,T}'::text[]) k
select * from aclexplode('{=wr*/pg_monitor,pg_monitor=U/pg_monitor}')
select makeaclitem(0, 3373, 'select', true), aclcontains(acldefault('n', 3373), makeaclitem(3373, 3373, 'usage', false)), aclcontains(acldefault('n', 3373), makeaclitem(3373, 3373, 'usage', true))

-- The server and the session.
select n, pg_encoding_to_char(n), pg_encoding_max_length(n), pg_char_to_encoding(pg_encoding_to_char(n)) from generate_series(-1, 42) n
select pg_char_to_encoding('ISO-8859-1'), pg_char_to_encoding('Windows-1252'), pg_client_encoding(), nameconcatoid(repeat('n', 63)::name, 123)
select * from pg_options_to_table('{a=b=c,d}')
select * from pg_get_keywords() where word in ('abort', 'between', 'left', 'order')
select name, vartype, unit from pg_show_all_settings() where name in ('DateStyle', 'work_mem')
select name, default_version from pg_available_extensions() where name = 'plpgsql'
select current_schemas(true), current_schemas(false), current_setting('no.such', true), pg_blocking_pids(pg_backend_pid()), pg_trigger_depth(), pg_is_in_recovery(), txid_current_if_assigned()
select txid_current() = txid_current(), txid_snapshot_xmin(txid_current_snapshot()) > 0, pg_postmaster_start_time() <= now()
select current_setting('data_directory', true)
select pg_is_wal_replay_paused()

-- What exists, but is not run.
select case when pg_is_in_recovery() then pg_current_wal_lsn() end
select pg_walfile_name(pg_current_wal_lsn()) from pg_class where relname = 'nothing'
select pg_reload_conf()
select format_type('items'::text, 1)
select pg_backend_pid(1)
select proname, proargnames, coalesce(proallargtypes::regtype[], proargtypes::regtype[])::text[] from pg_proc where proname in ('int4pl', 'json_each', 'pi') order by 1
select proname, coalesce(proallargtypes, proargtypes), case when pronargs = 2 then proargtypes::oid[] else '{1}'::oid[] end from pg_proc where proname in ('int4pl', 'json_each') order by 1
select proname, coalesce(proallargtypes, proargtypes)::text from pg_proc where proname in ('int4pl', 'json_each') order by 1
select array_agg(n order by n::"char"), array_agg(n order by array[n::"char"]), array_agg(distinct n::"char"), count(*) filter (where n::"char" > 'a') from (values (-61), (97), (92), (0), (-128), (127)) v (n)
select greatest((-61)::"char", 'a'::"char"), least((-61)::"char", 'a'::"char")
select (n / 4.0)::numeric(60, 5)::text from (values (10), (12)) v (n) order by n
