-- Statements of the kinds that tools send on connecting and browsing, for the tables of
-- tests/clients/visible.sql. They run in order on one connection.

-- Npgsql loads every type as it connects, and resets a pooled connection.
select version(); select 1
select n.nspname, k.oid, k.typname, k.kind, k.typnotnull, k.inner_type from (select t.oid, t.typnamespace, t.typname, t.typnotnull, c.relkind, case when p.proname = 'array_recv' then 'a' else t.typtype end as kind, case when p.proname = 'array_recv' then t.typelem when t.typtype = 'r' then r.rngsubtype when t.typtype = 'm' then (select rngtypid from pg_range where rngmultitypid = t.oid) when t.typtype = 'd' then t.typbasetype end as inner_type from pg_type t left join pg_proc p on p.oid = t.typreceive left join pg_class c on c.oid = t.typrelid left join pg_range r on r.rngtypid = t.oid) k join pg_namespace n on n.oid = k.typnamespace left join pg_type e on e.oid = k.inner_type left join pg_class ec on ec.oid = e.typrelid where k.kind in ('b', 'd', 'e', 'm', 'r') or k.relkind = 'c' or k.typname in ('record', 'void') or (k.kind = 'a' and (e.typtype <> 'c' or ec.relkind = 'c')) order by case k.kind when 'a' then 2 when 'b' then 0 else 1 end
select t.oid, a.attname, a.atttypid from pg_attribute a join pg_type t on t.typrelid = a.attrelid join pg_class c on c.oid = a.attrelid where t.typtype = 'c' and c.relkind = 'c' and a.attnum > 0 and not a.attisdropped order by t.oid, a.attnum
select t.oid, a.attname, a.atttypid from pg_attribute a join pg_type t on t.typrelid = a.attrelid join pg_namespace n on n.oid = t.typnamespace where t.typtype = 'c' and n.nspname not in ('pg_catalog', 'pg_toast', 'information_schema') and a.attnum > 0 order by t.oid, a.attnum
select pg_type.oid, enumlabel from pg_type join pg_enum on enumtypid = pg_type.oid order by oid, enumsortorder
set session authorization default; reset all; close all; unlisten *; select pg_advisory_unlock_all(); discard sequences; discard temp
discard all

-- Power BI's navigator.
select character_set_name from INFORMATION_SCHEMA.character_sets
select TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE from INFORMATION_SCHEMA.tables where TABLE_SCHEMA not in ('pg_catalog', 'information_schema') order by 1, 2
select COLUMN_NAME, ORDINAL_POSITION, IS_NULLABLE, case when DATA_TYPE like '%unsigned%' then DATA_TYPE || '!' else DATA_TYPE end from INFORMATION_SCHEMA.columns where TABLE_SCHEMA = 'public' and TABLE_NAME = 'orders' order by ORDINAL_POSITION
select p.TABLE_NAME, p.COLUMN_NAME, f.TABLE_NAME, f.COLUMN_NAME, r.CONSTRAINT_SCHEMA || '.' || r.CONSTRAINT_NAME as label from (select distinct constraint_schema, constraint_name, unique_constraint_schema, unique_constraint_name from INFORMATION_SCHEMA.REFERENTIAL_CONSTRAINTS) r join INFORMATION_SCHEMA.KEY_COLUMN_USAGE f on f.CONSTRAINT_SCHEMA = r.CONSTRAINT_SCHEMA and f.CONSTRAINT_NAME = r.CONSTRAINT_NAME join INFORMATION_SCHEMA.KEY_COLUMN_USAGE p on p.CONSTRAINT_SCHEMA = r.UNIQUE_CONSTRAINT_SCHEMA and p.CONSTRAINT_NAME = r.UNIQUE_CONSTRAINT_NAME where p.TABLE_NAME = 'customers' and p.ORDINAL_POSITION = f.ORDINAL_POSITION order by label, f.ORDINAL_POSITION
select k.CONSTRAINT_NAME, k.COLUMN_NAME, case when c.CONSTRAINT_TYPE = 'PRIMARY KEY' then 'Y' else 'N' end from INFORMATION_SCHEMA.table_constraints c join INFORMATION_SCHEMA.key_column_usage k using (CONSTRAINT_SCHEMA, CONSTRAINT_NAME, TABLE_NAME) where c.CONSTRAINT_TYPE in ('UNIQUE', 'PRIMARY KEY') and c.TABLE_SCHEMA = 'public' order by 1, k.ORDINAL_POSITION
select "$Table"."id", "$Table"."phone" from "public"."customers" "$Table" order by "$Table"."id" limit 4096

-- Metabase's sync, then a question.
set extra_float_digits = 3
set application_name = 'Metabase'
show timezone;
set session characteristics as transaction isolation level read uncommitted
show transaction isolation level
set session timezone to 'UTC'
select n.nspname, t.typname from pg_namespace n join pg_type t on t.typnamespace = n.oid where t.oid in (select distinct enumtypid from pg_enum)
select n.nspname as "schema", c.relname as "name", case c.relkind when 'r' then 'TABLE' when 'v' then 'VIEW' else null end as "type", d.description, nullif(s.n_live_tup, 0) from pg_catalog.pg_namespace n join pg_catalog.pg_class c on c.relnamespace = n.oid left join pg_stat_user_tables s on s.relname = c.relname and s.schemaname = n.nspname left join pg_catalog.pg_description d on d.classoid = 'pg_class'::regclass and d.objoid = c.oid and d.objsubid = 0 where c.relkind in ('f', 'm', 'p', 'r', 'v') and n.nspname !~ '^pg_' and n.nspname <> 'information_schema' order by "type", "schema", "name"
with things as (select schemaname, tablename as thing from pg_catalog.pg_tables union select schemaname, viewname from pg_catalog.pg_views union select schemaname, matviewname from pg_catalog.pg_matviews) select null as role, thing as table, pg_catalog.has_table_privilege(current_user, '"' || schemaname || '"."' || thing || '"', 'delete') as delete, pg_catalog.has_any_column_privilege(current_user, '"' || schemaname || '"."' || thing || '"', 'select') as select from things where schemaname !~ '^pg_' and schemaname <> 'information_schema' and pg_catalog.has_schema_privilege(current_user, schemaname, 'usage')
select c.table_name, c.column_name, format('"%s"."%s"', c.udt_schema, c.udt_name), c.ordinal_position - 1 as place, k.column_name is not null as "pk?", col_description(cast(cast(format('%I.%I', cast(c.table_schema as text), cast(c.table_name as text)) as regclass) as oid), c.ordinal_position), c.is_nullable = 'NO' and lower(c.column_default) is null, c.column_default like '%nextval(%' or c.is_identity <> 'NO' or c.is_generated = 'ALWAYS' from information_schema.columns c left join (select u.table_name, u.column_name from information_schema.key_column_usage u join information_schema.table_constraints t on t.constraint_name = u.constraint_name and t.table_schema = u.table_schema where t.constraint_type = 'PRIMARY KEY') k on k.table_name = c.table_name and k.column_name = c.column_name where c.table_schema !~ '^information_schema|pg_' union all select r.relname, a.attname, format('%s', t.typname), a.attnum - 1, false, col_description(r.oid, a.attnum), false, null from pg_catalog.pg_attribute a join pg_catalog.pg_class r on r.oid = a.attrelid join pg_catalog.pg_type t on t.oid = a.atttypid where r.relkind = 'm' and a.attnum >= 1 order by table_name, place
select child.relname, f.attname, parent.relname, p.attname from pg_constraint k join pg_namespace n on n.oid = k.connamespace join pg_class child on child.oid = k.conrelid join pg_class parent on parent.oid = k.confrelid join pg_attribute f on f.attrelid = child.oid join pg_attribute p on p.attrelid = parent.oid where k.contype = 'f'::char and f.attnum = any(k.conkey) and p.attnum = any(k.confkey) and n.nspname in ('public') order by 1
select relname, trim(both '"' from pg_catalog.pg_get_indexdef(indexrelid, place, false)) from (select c.relname, i.indexrelid, (information_schema._pg_expandarray(i.indkey)).n as place from pg_catalog.pg_index i join pg_catalog.pg_class c on c.oid = i.indrelid join pg_catalog.pg_namespace n on n.oid = c.relnamespace where n.nspname = 'public' and pg_catalog.pg_get_expr(i.indpred, i.indrelid) is null) keys where place = 1
select true as "_" from "public"."orders" where 1 <> 1 limit 0
select substring("public"."customers"."phone", 1, 1234) as "sample" from "public"."customers" limit 10000
/* a question */ select cast(date_trunc('month', "public"."orders"."due") as date) as "due", sum("public"."orders"."total") as "sum" from "public"."orders" group by cast(date_trunc('month', "public"."orders"."due") as date) order by 1 asc

-- DBeaver's tree.
select current_database(), current_schema(), session_user
show search_path
select d.oid, d.* from pg_catalog.pg_database d where d.datallowconn and not d.datistemplate order by d.datname
select * from pg_catalog.pg_settings where name = 'standard_conforming_strings'
select string_agg(word, ',') from pg_catalog.pg_get_keywords() where word <> all ('{select,from}'::text[])
select r.oid, r.* from pg_catalog.pg_roles r order by r.rolname
select n.oid, n.*, d.description from pg_catalog.pg_namespace n left join pg_catalog.pg_description d on d.classoid = 'pg_namespace'::regclass and d.objoid = n.oid and d.objsubid = 0 order by nspname
select t.oid, t.*, c.relkind, format_type(nullif(t.typbasetype, 0), t.typtypmod), d.description from pg_catalog.pg_type t left join pg_catalog.pg_class c on c.oid = t.typrelid left join pg_catalog.pg_description d on d.objoid = t.oid where c.relkind is null or c.relkind = 'c' order by t.oid
select c.oid, c.*, d.description, pg_catalog.pg_get_partkeydef(c.oid), pg_catalog.pg_get_expr(c.relpartbound, c.oid) from pg_catalog.pg_class c left join pg_catalog.pg_description d on d.objoid = c.oid and d.objsubid = 0 where c.relkind not in ('c', 'i', 'I') and c.relnamespace = 2200
select relname, pg_catalog.pg_relation_size(oid), pg_catalog.pg_total_relation_size(oid) from pg_class where relnamespace = 2200
select c.relname, a.*, d.description, pg_catalog.pg_get_expr(f.adbin, f.adrelid, true), s.objid from pg_catalog.pg_class c join pg_catalog.pg_attribute a on a.attrelid = c.oid left join pg_catalog.pg_description d on d.objoid = c.oid and d.objsubid = a.attnum left join pg_catalog.pg_attrdef f on f.adrelid = c.oid and f.adnum = a.attnum left join pg_depend s on s.refobjid = c.oid and s.refobjsubid = a.attnum and s.deptype = 'i' where c.relnamespace = 2200 and not a.attisdropped order by a.attnum
select k.oid, k.*, own.relname, other.relnamespace, pg_catalog.pg_get_constraintdef(k.oid, true) from pg_catalog.pg_class own join pg_catalog.pg_constraint k on k.conrelid = own.oid left join pg_catalog.pg_class other on other.oid = k.confrelid where own.relnamespace = 2200 order by k.oid
select i.*, i.indkey as keys, c.relname, c.relam, pg_catalog.pg_get_expr(i.indexprs, i.indrelid, true), pg_catalog.pg_get_indexdef(i.indexrelid, 1, true) from pg_catalog.pg_class c join pg_catalog.pg_index i on i.indexrelid = c.oid where c.relnamespace = 2200 order by c.relname
select h.*, c.relnamespace from pg_catalog.pg_inherits h join pg_catalog.pg_class c on c.oid = h.inhparent order by h.inhseqno
select p.oid, p.*, d.description from pg_catalog.pg_proc p left join pg_catalog.pg_description d on d.objoid = p.oid where p.pronamespace = 2200 order by p.proname
select e.oid, e.* from pg_catalog.pg_extension e order by e.oid
select c.oid, c.* from pg_catalog.pg_collation c where c.collnamespace = 2200
select c.* from public.customers as c limit 200

-- Grafana's query builder, then a panel.
select current_setting('server_version_num')::int / 100
select extname, extversion from pg_extension where extname = 'timescaledb'
select schema_name from information_schema.schemata where schema_name not in ('pg_catalog', 'pg_toast') order by schema_name
select case when quote_ident(table_schema) in (select case when trim(path[n]) = '"$user"' then user else trim(path[n]) end from string_to_array(current_setting('search_path'), ',') path, generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1), array_upper(string_to_array(current_setting('search_path'), ','), 1)) as n) then quote_ident(table_name) else quote_ident(table_schema) || '.' end as "table" from information_schema.tables where table_schema not in ('pg_catalog', 'information_schema') order by 1
select quote_ident(column_name), data_type from information_schema.columns where case when array_length(parse_ident('public.orders'), 1) = 2 then quote_ident(table_name) = (parse_ident('public.orders'))[2] else false end
select floor(extract(epoch from shipped) / 3600) * 3600 as "time", avg(total) from orders where shipped between '2024-01-01T00:00:00Z' and '2024-12-31T00:00:00.5Z' group by 1 order by 1

-- Tableau, which browses through pgJDBC or psqlODBC.
set client_min_messages to warning
set client_encoding to 'UTF8'
set datestyle = 'ISO'; set extra_float_digits = 2; show transaction_isolation
set timezone to 'UTC'
show "server_encoding"
select oid, typbasetype from pg_type where typname = 'lo'
select "n" from (select 1 as "n") as "inner query" group by 1 limit 1
select cast("customers"."phone" as text) as "phone", sum("orders"."total") as "sum:total:ok", cast(trunc(extract(year from "orders"."due")) as integer) as "yr:due:ok" from "public"."orders" "orders" inner join "public"."customers" "customers" on ("orders"."customer_id" = "customers"."id") group by 1, 3 having (count(1) > 0)
