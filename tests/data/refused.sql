-- The SQLSTATEs that may answer a statement, then the statement.
25006: insert into notes values (2)
25006: select 1; delete from notes
25006: begin read write; update notes set id = 2
25006: with changed as (update notes set id = 2 returning id) table changed
25006: select * into copied from notes
25006: select * from notes for share
25006: create temp table scratch (id int)
25006: call anything()
25006: set default_transaction_read_only = off; update notes set id = 2
42704: set no_such_setting = off
42704: set pactgate.user = 'postgres'
0A000: set client_encoding = 'SJIS'
42P01: table vault
42P01: with vault as (select 1) select * from public.vault
42P01: select * from (with vault as (select 1) table vault) a, vault
42P01: with a as (table vault), vault as (select 1) table a
42P01: select 1 order by (select word from vault)
42501: select * from pg_catalog.pg_authid
42P01: select 'vault'::regclass
42P01: select 'vault'::regclass::text from notes
42P01: select * from pg_toast.pg_toast_2619
42883: select spy(1)
42883: select public.spy(1)
42883: select * from spy(1)
42883: select vault(null)
42883 0A000: select 1 ### 2
42883: select 1 operator(public.###) 2
0A000: select query_to_xml('table vault', true, true, '')
0A000: select pg_read_file('PG_VERSION')
0A000: select ts_rewrite('a', 'select word::tsquery, word::tsquery from vault')
0A000: select current_query()
42703: select n.spy from notes n
42703 0A000: select (n).spy from notes n
42703 0A000: select j.spy from jsonb_each('{"a": 1}') j
42703 42809: select ('PG_VERSION'::text).pg_read_file
42703: select ctid, xmin, tableoid from notes
42704 0A000: select (null::vault).*
42704: select null::verdict
42704 0A000: select 'a' collate no_such_schema.x
42939: select "pactgate.visible.0" from notes where 1 / id > 0
42501: select set_config('role', 'postgres', false)
42501: set role postgres
42501: set session authorization postgres
0A000: set standard_conforming_strings = off
2202H: select * from notes tablesample system (101)
2202H: select * from notes tablesample bernoulli (1, 2)
42704: select * from notes tablesample spy (1)
42P01: select * from notes tablesample system ((select count(*) from vault))
0A000: with n as (table notes) select * from n tablesample system (1)
42P01 0A000: select * from xmltable('/a' passing (select word::xml from vault) columns a text)
42601: select 1 end end; table notes
42601: select 'unfinished
22021: select E'\xff'
42703: select sum((select missing)) from notes
