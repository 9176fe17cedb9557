-- A constant of the policy, or of the query, beneath a grouping set.
select distinct team from t group by cube (team)
select size, sum(id) from t group by rollup (size) having size = 2
select * from (select 1 as one, count(*) from t) counted where one = 2
select size, id, count(*) from t where cost > 2 group by grouping sets ((size, id), ()) having size > 1
select count(distinct low) from (select min(size) as low from t having min(size) = 4) s group by grouping sets ((low), ())
-- A subquery or `grouping` as a key.
select distinct on (grouping(size)) size from t group by rollup (size) order by grouping(size), 1
select (select max(u.id) from t u where u.size = t.size), count(*) from t group by (select max(u.id) from t u where u.size = t.size)
select (select max(id) from t), count(*) from t group by rollup ((select max(id) from t))
select count(*) from t group by (select count(*) from t u where u.id = t.id and 9 / u.id > 1) order by (select count(*) from t u where u.id = t.id and 9 / u.id > 1)
select distinct on (id <> any (select size from t)) id from t order by id <> any (select size from t), id
select count(*) from t group by (size > 0 and 9 / id > 1) having count(*) > 0 and (size > 0 and 9 / id > 1)
select (with w as (select id from t) select max(id) from w where id < t.size) from t group by (with w as (select id from t) select max(id) from w where id < t.size)
-- A condition that would fail on the other side of its join.
select a.id from t a join t b on a.id = b.size where 9 / a.id > 1
-- Lists and types.
select id from t where size in (9, case when id = 2 then 2 when id = 3 then 3 end)
select id from t where size not in (null::int + id, 1)
select 9 / nullif(size, 0.0), 9 / nullif(size, 0::float8) from t where id = 2
-- Orders that only seem to be known.
select size, unnest(array[1, 2, 3]) as n from t group by size order by size, n desc
select id, lead(id, -2) over (order by id rows 1 preceding), lag(id, -2) over (order by id rows 1 preceding) from t order by id limit 1
select cost, rank() over (partition by size order by id) from t where cost > (select avg(cost) from t) order by size, id
select max(nullif(id / 4, 0)) over (order by id) from t order by 1 limit 3
-- A set operation in parentheses as a key.
select distinct on (id in ((select 1) union (select size from t))) id in ((select 1) union (select size from t)) from t order by id in ((select 1) union (select size from t))
-- An untyped item of a list takes the type that holds the others.
select id from t where id in ('5000000035', 5000000036, 2) or size in ('1.5', 2.5)
select '5000000035' in (1, 5000000035), date '2026-01-01' in ('2026-01-01 10:00', timestamp '2026-01-02')
-- A union of which only one side can be NULL, beneath a sort that is cut short.
select * from ((select distinct on (id) max(nullif(id, id)) over (partition by size) as c, id from t order by id) union all (select 1, id from t limit 100) order by 2, 1 limit 5 offset 1) u where c is not distinct from c order by 2, 1
-- A constant is no longer one on the side of an outer join that is padded with NULL.
select c.k, t.id from (select 'a' as k, id from t) c full join t on t.id = c.id + 1000 order by 1, 2 nulls last limit 3
select c.k, t.id from t left join (select 'a' as k, id from t where id > 2) c on t.id = c.id order by 1, 2
select c.id, t.id from t left join (select id from t where id = 3) c on t.id >= c.id order by 1, 2
-- A union sorted by a column that one side repeats, or holds constant.
select id, id from t union all select id, id from t order by 1, 2
select id, 1 from t union all select id, id from t order by 1, 2
