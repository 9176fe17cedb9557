-- Subqueries in the condition of an outer join
select a.id, b.id from a left join b on b.k = a.k and b.id = (select min(x.id) from b x where x.k = a.k)
select a.id, b.id from a right join b on exists (select from a x where x.id = a.id and x.k < b.id)
select a.id, b.id from a full join b on a.k = b.k and a.id in (select x.id from a x where x.id > b.id)
select a.id, b.id from a left join b on b.id = (select max(x.id) from b x where x.k is not distinct from a.k)
select a.id, n.id from a left join nothing n on n.id = (select x.id from b x where x.id = a.id limit 1)
select a.id, l.t from a left join lateral (select t, id from b where b.k = a.k) l on l.id < (select count(*) from a x where x.id <= a.id + l.id)
-- A subquery as the key of a join
select a.id, b.id from a, b where b.id = (select min(x.id) from b x where x.k = a.k) and a.id > 1
-- A subquery runs only for the rows that reach it
select id, case when id <> 1 then (select 10 / (a.id - 1)) end from a
select id, case when id = 2 then 0 when (select 10 / (a.id - 2)) > 4 then (select 10 / (a.id - 1)) end from a
select id from a where id = 1 or (select 10 / (a.id - 1) from b where b.id = 7) > 3
select id, case when id > 9 then (select max(10 / (b.id - 1)) from b) else 0 end from a
-- Correlated subqueries of other forms
select id, (select count(*) from b full join a x on x.k = b.k and x.id < a.id) from a
select id, (select x.s from a x where x.id < a.id order by x.id desc limit 1) from a
select id, (select array[x.id, x.k] from a x where x.id = a.id + 1), array[id] in (select array[b.id::int] from b where b.k is not null or a.flag) from a
select (select count(*) from b where b.k = a.k), (select max(t) from b where b.id = a.id), exists (select from b where b.id > a.id) from a
select x.id, l.n from (select id, k from a order by id limit 3) x, lateral (select count(*) as n from b where b.k = x.k) l
select count(*) from (select random() as r from a) x where exists (select from b where b.id > x.r)
select a.id, u, b.t from a, b, generate_series(1, 6 / (a.id - 1)) u where a.id > 2 and b.k = a.k + 1
with recursive r(n) as (select 1 union all select u from r, unnest(array[n + 1]) u where n < 4) select n from r
select from a right join lateral (select a.id) l on true
-- Keys
select unnest(string_to_array(s, 'p')) as part, count(*) from a group by 1
select count(*) from a group by generate_series(1, k)
select count(*) from a group by count(*)
select count(*) from a group by rank() over ()
select count(*) from (values (interval '1 day'), ('24 hours'), ('2 days'), (null)) v(span) group by span
select count(distinct span), sum(distinct span) = '3 days' from (values (interval '1 day'), ('24 hours'), ('2 days')) v(span)
select count(*) from (select distinct span from (values (interval '1 day'), ('24 hours')) v(span)) x
select count(*) from (select interval '1 day' union select interval '24 hours') x
select interval '1 day' except select interval '24 hours'
select count(distinct (k, s)) from a
-- Ties, samples and defaults
select k from a order by k fetch first 3 rows with ties
select k from a order by k offset 1 fetch first 2 rows with ties
select k from a order by k offset 1 fetch first 0 rows with ties
select (select count(*) from a tablesample system (100)), (select count(*) from a tablesample bernoulli (0) repeatable (1))
select count(*) <= 5 from a tablesample bernoulli (50)
select id from a tablesample system (101)
select id from a tablesample system (null)
select id, lag(k, 1, id * 10) over (order by id), lead(s, 2, id::text) over (partition by flag order by id) from a
-- Aggregates of other types, and of two columns
select string_agg(s, id::text order by id), string_agg(s, chr(45) order by id) from a
select sum(ts - '2026-01-01'), avg(ts - '2026-01-01'), min(ts - '2026-01-01'), max(ts - '2026-01-01') from a
select id, sum(ts - '2026-01-01') over (order by id rows 1 preceding), max(ts - '2026-01-01') over (order by id) from a
select min(array[k, id]), max(array[k, id]), bit_and(id), bit_or(id), bit_xor(id) from a
select percentile_cont(array[0.25, 0.5]) within group (order by id), percentile_disc(array[0.5, null]) within group (order by s collate "C") from a
select json_object_agg(id, s order by id)::text, jsonb_object_agg(id, k) from a
select round(corr(id, k)::numeric, 9), round(covar_pop(id, k)::numeric, 9), round(covar_samp(id, k)::numeric, 9), regr_count(id, k) from a
select round(regr_slope(id, k)::numeric, 9), round(regr_intercept(id, k)::numeric, 9), round(regr_r2(id, k)::numeric, 9), round(regr_sxy(id, k)::numeric, 9) from a
select corr(id, 1), regr_r2(1, id), regr_slope(id, 1), covar_samp(id, k) filter (where id = 1), regr_count(id, null::int) from a
select id, round((covar_pop(id, k) over (order by id rows 2 preceding))::numeric, 9), round((var_samp(id::float8) over (order by id rows 1 preceding))::numeric, 9) from a
select id from a order by array[k, id] desc limit 3
select id from a order by array[k, id] nulls first
select id from a order by case when id > 1 then row(k, id) end desc nulls last
select array_agg(id order by row(k, id) desc), array_agg(distinct row(k, 1))::text from a
select id, rank() over (order by row(s, id)), count(*) over (order by array[k] desc), rank() over (order by ts::time), count(*) over (order by s::bytea) from a
select count(*) from (select id from a order by row(k, 1) fetch first 1 row with ties) x
select k, min(x::float8)::text, max(x::float8)::text, (max(x::real) filter (where k < 4))::text from (values (1, '-inf'), (2, 'inf'), (3, 'nan'), (4, 'nan'), (4, '1'), (5, '1'), (5, 'nan'), (6, null)) v(k, x) group by k
select id, min(f) over (order by id desc), max(f) over () from a where id <> 2
select var_pop(x::float8)::text, stddev_pop(x::float8)::text, regr_syy(x::float8, 1)::text from (values ('inf')) v(x)
select k, min(s::char(6)), max(s::char(6)) from a group by k
with recursive r(x) as (select 0::float8 union select '-0'::float8 from r) select count(*) from r
select id, count(*) over (order by id rows 3000000000 preceding) from a
