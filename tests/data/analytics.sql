-- Queries for Trino and Spark, beside those of queries.sql.
select * from (select id, s from v order by s desc, id) _ where id > 1 order by id limit 3
select array(select id from (select id, n from v order by n desc) x limit 3)
select id from v order by f desc, id limit 2147483647 offset 1
select id from v order by f, id offset 2
select abs(f), count(*), rank() over (order by f desc nulls last), rank() over (order by f nulls first) from v group by f
select max(f), min(f), max(r), sum(r), avg(i), avg(n), sum(b), sum(w), avg(w), max(s), min(d), max(tz), bool_and(flag), count(distinct n) from v
select round(stddev(i), 9), round(var_pop(n), 9), round(variance(i), 9), round(stddev_pop(r)::numeric, 3), var_samp(id) filter (where id = 1) from v
select percentile_cont(0.3) within group (order by n), percentile_disc(0.5) within group (order by s desc) from v
select flag, string_agg(s, ',' order by id desc), array_agg(i order by n nulls first), array_agg(distinct flag), array_agg(id order by id) filter (where i > 5) from v group by flag
select id, id in (select i from v), id not in (select i from v where i > 0), null in (select id from nothing), f in (select f from v) from v
select id, id > all (select k from b), id >= any (select k from b), id < all (select id from nothing), id <> any (select k from b), id = all (select k from b where k = 1) from a
select id, u from v, unnest(ints) u
select id, u, o from v, unnest(words) with ordinality x(u, o)
select id, g from v, generate_series(1, i) g
select g::date, count(v.id) from generate_series(date '2026-01-29', '2026-02-02', interval '1 day') g left join v on v.d = g::date group by 1
select id, lag(s, 2, 'none') over w, lead(i) over w, first_value(s) over w, nth_value(i, 2) over w, ntile(4) over w, cume_dist() over w from v window w as (order by id)
select id, sum(n) over (order by d range between interval '1 year' preceding and current row), count(*) filter (where flag) over (), avg(i) over (order by i range 2 preceding), row_number() over () > 0 from v
select a.id, v.id from a join v on v.digits::int = a.id + 1 left join b on b.id * 2 = a.id and 10 / a.id > b.k
select a.id, v.id from a full join v on v.i - 1 = a.id
select id, row_number() over (), sum(id) over (rows unbounded preceding), lag(id) over (), lag(id, -1) over (), rank() over (), sum(id) over () from (select id from v order by id desc) s
select make_date(24, id, 1), 'rand()' || s = any (array['a', 'b']), lead(1) over () is not null or true from v
