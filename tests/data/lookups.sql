select 'hidden_table'::regclass
select 'hidden_kind'::regtype
select 'hidden_schema'::regnamespace
select to_regclass('hidden_view'), to_regclass('hidden_index'), to_regtype('hidden_table'), to_regclass('shown')
select n::regclass, n::regtype, format_type(n, null), pg_get_viewdef(n), pg_get_indexdef(n) from generate_series(16384, 16500) n
select has_table_privilege('hidden_table', 'select')
select has_column_privilege('shown', 'hidden_column', 'select'), has_table_privilege('shown', 'select'), has_table_privilege('shown', 'insert')
select pg_relation_size('shown'), pg_total_relation_size('shown'::regclass), pg_size_pretty(pg_database_size(current_database()))
select pg_get_constraintdef(oid), conrelid::regclass from pg_constraint
select hidden_colum from shown
