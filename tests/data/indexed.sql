select * from items where id = 7
select * from items where id in (1, 2, 4) and code::int > 0
select * from items where id = any ('{1, 2}') and id <> -1
select * from items where id between 10 and 10 + 5
select * from items where code = '7' or code = '8'
select * from items where made = current_date - 3
select * from items where made >= date '2026-02-01' and made < date '2026-02-01' + interval '3 days'
select * from items where id = (select max(id) from tags)
select * from items a join items b on b.id = a.parent where a.id = 8 and lower(b.team) = 'red'
select * from items a left join items b using (id) where a.id = 8 and 1 / b.size = 0
select * from (select id, upper(code) as code from items) t where id = 7 and code like '7%'
select * from items a where a.id = 8 and exists (select from items b where b.id = a.parent)
select (select code from items b where b.id = a.parent) from items a where a.id = 8
select * from unnest(array[1, 2]) wanted join items on id = wanted
with recursive up as (select id, parent from items where id = 8 union all select i.id, i.parent from items i join up on i.id = up.parent) select * from up
select * from items where code like '1234%' and code::text = '12345' and id::bigint > 0
select * from items where (id, parent) > (29990, 1) order by id limit 5
select * from items where id = coalesce(null, 8) or code = '7' || '0'
select * from items where id in (select id + 1 from tags where lower(label) = 'tag' limit 2)
select * from items i where exists (select from items p where p.id = i.id and p.id = 8 and p.code::int > 0)
with everything as (table items) select * from everything where id = 8 and code::int > 0
select to_json(i) from items i where id = 8 and code::int > 0
select * from (values ('8'), ('10')) wanted(code) join items using (code)
select * from items where lower(code) = lower('7')
select * from items a join items b on lower(b.code) = a.parent::text where a.id = 8
select * from items a left join items b on b.id = coalesce(a.parent, 0) where a.id = 8
select (select b.code from items b where b.id = a.code::int + 2) from items a where a.id = 8
with s as (select id, sum(size) as n from items group by id) select * from (select id, sum(big) as n from items group by id) t left join s using (id) where t.id = 8 and coalesce(s.n, 0) > 0 and t.n / s.n > 0
