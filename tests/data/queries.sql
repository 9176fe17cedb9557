-- Names
select 1, 1 + 1, id, a.k, -id, lower(s), s::text, 1::int, case when flag then id end, coalesce(k, 0) from a
select (select max(id) from b), (select * from nothing), exists (table b), array[1], id as "Mixed ""Case""" from a
select id, id, id as k from a order by k desc
select x.*, public.b.t from a x(p, q), b where p = b.id
select from a
select id from a, b
select a.id from a, a
select b.id from a
select 1 as name, 2 value, 3 "order"

-- Precedence
select -2 ^ 2, 2 + 3 * 4, 2 ^ 3 ^ 2, not true = false, 1 < 2 is true, 'a' || 1 + 2, - 1::text::int
select id from a where k is distinct from 1 and id > 2 or not flag and id between 1 and 2
select 1 = 1 = true

-- Joins
select * from a join b using (id)
select * from a left join b using (id, k)
select * from a right join b using (k)
select * from a full join b using (id)
select * from a natural join b
select a.id, b.id from a full join b on a.k = b.k and a.id > 1
select a.id, b.id from a left join b on a.id < b.id and b.t is not null
select a.id, x.id from a left join (b join a x on x.id = b.id) on a.k = b.k
select j.id, j.t from (a join b using (id)) j
select a.id, l.t from a, lateral (select t from b where b.id >= a.id order by id, t limit 1) l
select a.id, l.c from a left join lateral (select count(*) as c from b where b.k = a.k having count(*) > 0) l on true
select id, g from a, generate_series(1, k) g
select * from unnest(array['x', null]) u, generate_series(date '2026-01-30', '2026-03-01', '1 month') m

-- Subqueries
select id from a where k in (select k from b)
select id from a where k not in (select k from b)
select id from a where k not in (select k from b where k is not null)
select id from a where k not in (select id from nothing)
select id from a where k not in (select k from b where b.id = a.id)
select id from a where not exists (select from b where b.k = a.k)
select id from a where id = 5 or exists (select from b where b.id = a.id)
select id, k in (select k from b), id > all (select id from b where id < 3), id < any (select id from nothing) from a
select id, (select count(*) from b where b.id < a.id), (select sum(id) from b where b.k = a.k) from a
select id, (select t from b where b.id > a.id order by id desc limit 1) from a
select id, (select t from b where b.id = a.id) from a
select id, (select t from b where b.id = a.id) from a where id > 1
select id, (select max(id) from b where exists (select from a x where x.id = b.id and x.k = a.k)) from a
select id, (select count(*) from (select k from b where b.id = a.id union select a.k) u) from a
select k, (select count(*) from b where b.k = a.k) from a group by k
select k from a group by k having sum(id) > (select min(id) from b where b.k = a.k)
select sum((select count(*) from b where b.id = a.id)) from a
select array(select s from a order by id desc), array(table nothing)
select (select id from b)
select (select id, k from b)

-- Sets
select k from a union select k from b
select id from a union all select n from a
select null union select 1 union all select '2'
select k from a intersect all select k from b
select k from b except all select k from a where id > 1
select k from a except select k from b
(select id from a order by id desc limit 2) union all (select id from b order by id limit 1) order by 1
select s from a union select id from b
values (1, 'a'), (2.5, null) order by 1 desc

-- Groups
select count(*), count(k), count(distinct k), sum(id), sum(n), avg(id), avg(n), min(s), max(d), bool_and(flag) from a
select count(*), sum(id), avg(id), max(id), array_agg(id), string_agg(id::text, ',') from nothing
select k + 1, count(*) filter (where flag), sum(10 / (id - 1)) filter (where id > 1) from a group by k + 1
select upper(s) as u, sum(distinct n) from a group by u order by 2 nulls first, 1
select f, count(*) from a where f = 0 group by f + 0, f having count(*) > 5
select k, s, grouping(k, s), count(*) from a group by cube (k, s)
select k, flag, sum(id) from a group by grouping sets ((k, flag), k, ()), ()
select id, count(*) from nothing group by rollup (id)
select string_agg(s, '/' order by id desc), array_agg(distinct k), json_agg(n order by id) from a
select percentile_cont(0.25) within group (order by n), percentile_disc(0.5) within group (order by s), mode() within group (order by k) from a
select variance(id), stddev_pop(n), var_samp(k) from a
select 1 from a having count(*) > 1
select s from a group by k
select id from a where count(*) > 1
select distinct k, flag from a order by k desc, flag
select distinct on (k) k, id from a order by k, id desc
select distinct k from a order by id

-- Windows
select id, row_number() over w, rank() over (order by k), dense_rank() over (order by s desc), ntile(2) over w from a window w as (order by id)
select id, sum(n) over (order by k), avg(id) over (partition by k), count(*) over () from a
select id, lag(s) over w, lead(id, 2, -1) over w, first_value(n) over w, last_value(id) over w, nth_value(id, 2) over w from a window w as (order by id)
select id, sum(id) over (order by id rows between 1 preceding and 1 following), min(id) over (order by id range 2 preceding) from a
select id, count(*) over (order by ts range between '2 days' preceding and current row), sum(id) over (order by k groups 1 preceding) from a
select k, sum(id), sum(sum(id)) over (order by k), percent_rank() over (order by k) from a group by k
select id, count(*) filter (where flag) over (order by id) from a

-- Order, limits and CTEs
select id from a order by s desc nulls last, f, id limit 3 offset 1
select id from a order by n * -1, 1 fetch first 2 rows only
select id from a order by id limit null offset 4
select id from a limit -1
select * from (select id from a order by id desc) t limit 2
with x as (select k from a), y(z) as (select k + 1 from x) select * from x, y where k = z
with recursive r(n, path) as (select 1, 'a' union all select n + 1, path || n from r where n < 4) table r
with recursive r as (select 1 as n union select a.k from r join a on a.id = r.n + 2) table r

-- Values in columns
select id from a where n = 1.5 or n > '99.999' or f = 0 or id = 4.5
select id from a where k <> 1 and 10 / (k - 1) > 0
select n * n, n + id, n / 3, n % 2, round(n, 1), n::int, f * 2, id::numeric(5,1) from a
select d + 1, d - date '2026-01-01', d + interval '1' month, ts - d, date_trunc('week', ts), d < ts, ts::date from a
select s like 'a%', s in ('apple', null), nullif(s, ''), s || k, length(s), flag is not true, (k, id) = (1, 2) from a
select case k when 1 then n when 2 then id else 0.125 end, greatest(k, id), (array[id, k])[2] from a
set local time zone 'Europe/Paris'; select ts::timestamptz, (ts at time zone 'UTC')::date, ts::timestamptz + '1 day' from a

-- Where DataFusion, left to itself, gives another answer
select array_agg(id order by id), array_agg(id order by id desc), percentile_disc(0.2) within group (order by id desc) from a
select array_agg(id order by id desc) from (select id from a order by id limit 4) t
select string_agg(s, ',') from (select s from a order by id desc) t
with t as (select id from a order by n, id desc) select json_agg(id) from t
select min(k) as least from a group by id order by least limit 10
select count(*) from a, lateral (select * from a x where x.id = a.id) t where t.k = a.k
select count(*) from a x join a y on x.id is not distinct from y.id and x.k = y.k
select id from a where k not in (1, null) and k in (1, 2)
select id from a where k not in (1, 5, 6, 7) or k not in (2, 8, 9, 10)
select id, min(k) over w, max(s) over w, bool_or(flag) over w from a window w as (order by id rows 0 preceding)
select sum(case when id = 1 then 1e20::float8 else 1 end) over (order by id rows 1 preceding) from a
with recursive t(n, k) as (select 1, 0 union select 1, (k + 1) % 3 from t) select n from t
select id, k > 1 and 10 / (k - 1) > 1 from a where k = 1 or 10 / (k - 1) > 1
select * from (select s::int as number from a where s ~ '^[0-9]+$') t where number > 1 and number < 9
select id from a where (k, id) > (1, 1)
-- An aggregate of no rows is still a row.
select id, id > all (select max(id) from b where b.k = a.k + 100), id in (select min(id) from b where b.k = a.k + 100) from a
select id, (select count(*) from (select min(id) from b where b.k = a.k + 100) least_id) from a
select id from a where id not in (select min(id) from b where b.k = a.k + 100)
-- A constant has one distinct value, also beside another aggregate.
select count(distinct c), count(distinct 7), count(t), array_agg(distinct c) from (select 4 as c, t from a left join b on b.k = a.k + 100) constant
-- Floats that leave their range fail, and infinities that were given do not.
select sum('1e308'::float8 + id) from a
select k, avg('1e308'::float8 + id) from a group by k
select sum(('3e38'::float8 + id)::real) from a
select var_pop(f * '1e200'::float8) from a
select stddev(f * '1e200'::float8) from a
select covar_pop(f * '1e200'::float8, id * '1e200'::float8) from a
select sum('1e308'::float8 + id) over (order by id rows 1 preceding) from a
select var_samp(f * '1e200'::float8) over (order by id rows 1 preceding) from a
select sum('1e308'::float8 + id) filter (where id = 1) > 0, sum(f + 'Infinity'), avg(f - 'Infinity'), sum(f * 'Infinity'), var_samp(f + 'Infinity') from a
select f * '1e300'::float8 from a
select f * '1e-300'::float8 * '1e-300'::float8 from a
select f / '1e-300'::float8 from a
select (f + '1e308'::float8) + (f + '1e308'::float8) from a
select (f * '1e30'::float8)::real from a
select exp(f) from a
select power(f, 40) from a
select (id || 'e999')::float8 from a
select id, f * 'Infinity', f / 'Infinity', f * 0, (f + 'Infinity')::real, exp(f - 'Infinity') from a
-- A subquery sees the sign of an outer zero.
select id, (select a.f::text from b where b.id = 7), (select max(atan2(a.f, -b.id)) < 0 from b) from a
select a.id, b.id from a left join b on exists (select from b c where c.id = b.id and a.f::text = '-0')
select o.id, x::text from (select id, array[f] as fs from a) o left join lateral unnest(fs) x on true
select id, (select count(*) from b where b.id < o.r) from (select id, (1 + id * '1.2e-7'::float8)::real as r from a) o
