table only a
select x, x.*, row(x.*), (x).s, to_jsonb(x) from a x
select a.id, s, n, count(t) from a left join b using (id) group by a.id
select * from a group by 1 order by s, id
select E'a\n\x41\u00e9\'', U&'\0061\+000062' uescape '\', $x$ $$ $x$, N'n', B'01', X'f', 1.e2, .5
select id as U&"!0061" uescape '!' from /* a /* b */ c */ a
select interval(1) '1.26 s', interval '1-2' year to month, time with time zone '1:00+02', char 'abc', 'abc'::char, 1::float(3)
select substring('abc' for 2), substring('abc' similar 'a#"b#"c' escape '#'), trim(leading 'a' from 'aab'), overlay('abc' placing 'x' from 2)
select 'a_c' like 'a!_c' escape '!', 'abc' not similar to '%x%', 'a' like any (array['a']), 'a' is nfc normalized
select (date '2026-01-01', date '2026-02-01') overlaps (date '2026-01-15', interval '1 day')
select (array[[1, 2], [3, 4]])[2:][:1], 1 operator(pg_catalog.+) 2 * 3, |/ 16, s collate "C" from a
select make_interval(days => 2), concat_ws(',', variadic array[1, 2]), pg_typeof(n)::text from a
select * from rows from (generate_series(1, 2), json_to_recordset('[{"x": 1}]') as (x int)) with ordinality r
select key, j.value, u from json_each('{"a": 1}') j, unnest(array[1], array['b']) u
select id from a order by k fetch first 1 row with ties
select sum(id) over (order by id rows unbounded preceding exclude current row) from a
select xmlelement(name p, xmlattributes(id as n), s), xmlserialize(content '<a/>' as text) from a
select id from a where (k, id) > (1, 1) and (id, k) in (select id, 2 from a)
select id, s, count(*) from a group by id, rollup (s)
select * from a full join b on (a.id, a.k) = (b.id, b.k)
select * from (select (select max(a.id)) as most from a) t where most + 0 > 1
select (t).version from (select id as version from a) t
select id from a where (select count(*) from nothing) = 0 or id > 1 / (select count(*) from nothing)
select j.*, a.s from a join b using (id) as j where j.id + 0 > 0
select a.id, b.id from a full join b on a.id < b.id where b.t || '' = 'one' and 10 / b.k > 1
select a.id, b.id from a full join b on a.id < b.id where upper(b.t) = 'ONE' or b.k + 1 = 4
select exists (select from b where b.id = a.id and b.k * 2 > 1), count(*) from a group by exists (select from b where b.id = a.id and b.k * 2 > 1)
select pg_typeof(n), count(*) from a group by pg_typeof(n) order by pg_typeof(n)
with recursive r(n) as (select 1 union all select n % 3 + 1 from r) search depth first by n set o cycle n set seen using way select * from r order by o
select x.* from a, xmltable(xmlnamespaces('u' as u), '/r/c' passing xmlelement(name r, xmlelement(name c, s)) columns n for ordinality, v text path '.' not null) x where id = 1
select (coalesce('1 2'::int2vector::int2[], array[5]::int2[]))[0]
select array_lower('{}'::int2[] || '1 2'::int2vector, 1)
select id from a where id = any(array(select id from b)) and id + 1 <> all(array(select id * 3 from b where id > 0))
