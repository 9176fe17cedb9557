-- Whole statements over `a` and `b`: rows as values, functions that return rows, and rarer types.
-- Rows
select id, (k, s), row(n, flag), (k, s) is null, (k, s) is not null, (row(k, s)).f2 from a
select id, a, a::text, row_to_json(a), (a).s, a is null, a is not null from a
select (t.r).*, (t.r).f1 + 1 from (select row(id, s) as r from a) t
select a.id, b, b is null, to_json(b) from a left join b on b.id = a.id
select t from (select 1) one left join (select null::int as x) t on true
select count(distinct (k, s)), count(distinct (f, 1)) from a
select id, (k, s) < (2, 'apple'), (k, id) between (1, 2) and (2, 3), (k, s) is distinct from (2, null) from a
select x.id, y.id from (select id, (k, s) as r from a) x join (select id, (k, s) as r from a) y on x.r <= y.r
select id from a where (k, s) in ((1, 'apple'), (2, null))
select (1, 2) = (1, 2, 3)
select (id).x from a
select (row(id)).x from a
-- Rows and subqueries
select id from a where (id, k) in (select id, k from b)
select id from a where (id, k) not in (select id, k from b)
select id, (id, k) in (select id, k from b), (id, k) not in (select id, id from nothing) from a
select id, (id, k) <> all (select id, k from b) from a
select id, (id, k) < all (select id + 1, k from b), (k, id) >= any (select k, id from b) from a
select id, (id, k) = (select id, k from b where id = 2), (id, k) = (select id, id from nothing) from a
select k from a group by k having (k, count(*)) in (select k, id + 1 from b)
select id from a where (id, k) in (select id from b)
-- Functions that return rows
select * from unnest(array[1, 2, 3], array['x']) with ordinality
select * from rows from (generate_series(1, 2), unnest(array['x', 'y', 'z']), upper('a')) with ordinality
select * from unnest(array[row(1, 'x'::text), row(2, null::text)]) as t(n int, s text)
select * from unnest(array[row(1, 2)]) t
select u.* from unnest((select array_agg(b) from b)) u
select item ->> 'k', value from jsonb_array_elements('[{"k": 1}, {}]') item
select * from json_each_text('{"x": 1, "y": null}') with ordinality
select (jsonb_each('{"x": [1], "y": 2}')).*
select * from json_to_recordset('[{"n": 1, "j": {"x": 2}}, {"j": null}]') as t(n int, j json)
select * from jsonb_to_record('{"d": "2026-01-02"}') as t(d date, missing text)
select id, (select (regexp_matches(s, 'p+'))[1]) from a
select generate_series(0.5, 2, 0.5)
select generate_series(1, generate_series(1, 3)), unnest(array['x', 'y'])
select (e).x, (e).n from (select information_schema._pg_expandarray(array[5, 6]) as e) t
select generate_subscripts(array[5, 6], 1, true), generate_subscripts(array[5, 6], 2)
-- Subscripts
select id, (array[id, k, 3])[2:], (array[id, k, 3])[:k], ('{"x": [5, 6]}'::jsonb)['x'][k] from a
select v[0], v[0:1], v::int[], (v::int[])[1], array_position(v::int2[], 5::int2), 5 = any (v) from (select '4 5'::int2vector as v) t
select id[1] from a
-- Strings of other types, and collations
select id, s::char(3), s::char(6) = s, s::char(6) || '.', s::varchar(2), s = N'apple ', (s::name)[0] from a
select s::char(6), count(*) from a group by 1
select pg_typeof(coalesce(s::name, s)), pg_typeof(case when flag then s::name else s end), pg_typeof(s::varchar), pg_typeof(n) from a
select id from a where s collate "C" < 'a' order by s collate "POSIX", id
select upper(s || 'é' collate "C"), s || 'É' ilike '%é' collate "C" from a
select id collate "C" from a
select s collate "C" = s collate "POSIX" from a
-- References are printed as names
select 23::regtype, 'x' || 23::regtype, format('%s', 25::regtype), to_json(20::regtype), row(23::regtype, 1)::text
select array_to_string('{int4,text}'::regtype[], '+'), 23::oid = any ('{int4,text}'::regtype[]), 'int4'::regtype::int
select 'int4'::regtype = 'int4'
-- Modifiers, bits and arguments
select id, ts::timestamp(0), k::bit(4), B'101'::int, X'1f', interval '1:30' minute to second from a
select id, make_interval(days => k), concat_ws('-', variadic array[s, 'x']) from a
select current_timestamp(0) = date_trunc('second', current_timestamp(0)), 'tomorrow'::date - 'today'::date
select text(id), float8(n) from a
-- A key of GROUP BY in a row that is compared with a subquery
select k + 1, (k + 1, 2) in (select 2, 2), (k + 1, 2) < (select 3, 1) from a group by k + 1
select upper(s) from a group by upper(s) having (upper(s), count(*)) in (select 'APPLE', 2)
select (id + 1, 2) in (select 2, 2) from a group by k + 1
-- A set operation types its operands two at a time
select pg_typeof(x)::text from (select '' as x union all select '' union all select 'a'::name) t
select null union all select null union all select 1
-- Where a function may not return rows
select case when id > 1 then generate_series(1, 2) end from a
select coalesce(unnest(array[k]), 2) from a
select unnest(array[flag]) and true from a
select unnest(array[k]), case when flag then (select unnest(array[1])) end from a
-- Values that neither sort nor match as they are held
select array_agg(x order by x)::text from (values ('10.0.0.1'::inet), ('9.0.0.1'), ('9.1.0.1/8'), ('::1.2.3.4')) t (x)
select array_agg(x order by x)::text, array_agg(y order by y)::text from (values ('10/0'::pg_lsn, '(10,1)'::tid), ('9/0', '(9,1)')) t (x, y)
select id, array[f] = array[0::float8], array[id * interval '1 day'] = array[interval '48 hours'], array[n::text::jsonb] = array['1.5'::jsonb] from a
select count(distinct x) from (values (array['a'::char(3)]), (array['a'::char(2)])) t (x)
select s::varchar(10485761) from a
