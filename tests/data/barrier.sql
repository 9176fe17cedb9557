-- Each of these fails if a condition is tried on a hidden row, and on no visible one.
select id from items where code::int > 50
select * from items where 10 / size > 4
select id from items where id = 3 and coalesce(code, 'x')::int > 0
select id from items where not (code::int <> 4) or 1 / size = 7
select n from (select code::int as n from items) t where n > 50
select n from (select * from (select code::int as n, id from items) a where id > 9) b where n < 20
select * from (select distinct code from items) t where code::int > 50
select * from (select code from items union all select '1') t where code::int < 3
select * from (select code, count(*) from items group by code) t where code::int > 50
select code from items group by code having code::int > 50
with parsed as (select code::int as n from items) select n from parsed where n > 50
select t.id from tags t join items i on i.code::int = t.id
select t.id, i.id from tags t left join items i on i.id = t.id and 5 / i.size > 1
select t.id, i.id from items i right join tags t on i.id = t.id where coalesce(i.code, '0')::int < 2
select t.id, i.id from tags t full join items i on i.code::int = t.id
select * from items join tags using (id) where code::int > 2
select * from (select code::int as id from items) i join tags using (id)
select a.id from items a join items b on a.code::int = b.code::int + 1
select id from tags where id in (select code::int from items)
select id from items where code::int in (select id from tags)
select id from tags t where exists (select from items i where i.code::int = t.id)
select id from items i where exists (select from tags t where t.id = i.code::int)
select id from items i where id = 3 and exists (select from tags t where t.id = i.id and 1 / (t.id - i.id) = 1)
select id from items i where (select 1 / i.size) = 1
select l.n from items i, lateral (select i.code::int as n) l where l.n > 50
select i.id from items i, generate_series(1, 4 / i.size) g where g = 4
with recursive up(n) as (select 59 union select parent from items, up where code::int = n) select * from up

-- Only in front of PostgreSQL
select id from items where big = 7::oid
select id from items where huge * 1e290 = 1::float8
select id from items where id = 3 and 1 / (random() * 0)::int = 1
select i::text from items i where code::int = 5
select count(i.*) from items i where code::int > 5
select * from items a(x, y, z) where z::int = 5
select * from (items join tags using (id)) j where code::int > 5
select * from items natural join (select 5::oid as big) o
select * from items, unnest(array['a']) with ordinality where code::int = 5
select count(*) from (values (1)) x(k) left join items i on i.code >= 'H' and i.code <= 'I' and i.size > (select count(*) / count(*) where false)
select count(*) from tags t left join items i on i.id = t.id where t.id = 3 and i.code = 'HIDDEN' and i.size = 1 / (t.id - i.id)
select count(*) from items where code = 'HIDDEN' and (moment in ('5874897-01-01'::date, '5874897-01-02'::date)) is null
select count(*) from items where code >= 'HIDDEN' and code <= 'HIDDEN' and (label < current_user) is null
select id from items i where exists (select from items p where p.id = i.parent and p.code::int > 3)
select id from items i where not exists (select from items p where p.id = i.parent and 1 / p.size = 0)
select id from items where id in (select code::int + 1 from items where 1 / size = 1)
select id from (select * from items union all select * from items) t where id < 9 and code::int > 1
select x.n from items i, lateral (values (i.code::int)) x(n) where x.n = 5
select id from items where (id, code::int) = (5, 5)
select t.id, i.id from tags t full join items i on i.id < t.id where i.code::int > 4
select j.id from items join tags using (id) as j where code::int > j.id - 1
select id from items tablesample bernoulli (100) where code::int > 50
select i.id from items i, xmltable('/a' passing xmlelement(name a, i.code) columns n int path '.') x where n > 50
with recursive r(n) as (select code::int from items where id < 5 union all select n from r) cycle n set seen using way select * from r
select id from items join pg_catalog.pg_am on amname = 'heap' where code::int > length(amname) * 12
select id from items where code::int > length(current_setting('max_identifier_length')) * 25
select count(*) from items a join items b on b.id = a.code::int + 1
select * from items a join items b on b.parent = a.code::int join items c on c.parent = b.parent where a.id < 9
select a.id, t.* from items a left join tags t on t.id = a.code::int
select count(*) from tags t join items i on i.id = 1 / (t.id - 3) and i.code = 'HIDDEN' where t.id <> 3
select id from items i where not exists (select from items p where p.id = i.code::int + 1)
select id from items i where exists (select from items p where p.code::int = i.id and 1 / p.size >= 1 / i.size)
select id from items i where exists (select where i.code::int = 5)
select id from items i where not exists (select from items p where p.id = i.parent and p.made < now() - interval '1 day')
select id from items i where id = 1 or exists (select from items p where p.parent = i.code::int)
select id from items where code::int + 1 in (select id from items)
select (select p.code from items p where p.id = i.code::int + 1) from items i
select (select p.code from items p where p.id = 4 / (i.id - 1) and i.id * 2 > 2) from items i
select l.code from items i, lateral (select code from items p where p.id = i.code::int + 1 limit 1) l
select id from items where id > (select avg(code::int) from items where size > (select min(1 / size) from items))
with few as (select id from items where id < (select max(code::int) / 9 from items)) select * from few
select (select count(*) from tags t where t.id > (select min(id) from items) and t.id < i.size) from items i group by (select count(*) from tags t where t.id > (select min(id) from items) and t.id < i.size)
select * from (select size, count(*) as n from items group by size) s where 100 / n > 1
select * from (select size, count(*) as n from items group by size) s where n / size > 1
select id from items where case when id > 0 then 1 / size end = 1
select id from items where substr(code, 1, size - 1) = ''
select id from items where coalesce(huge * 1e290, 0::float8) > 0
