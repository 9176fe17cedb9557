-- Each divides by zero if it meets the hidden item 3.
select t.id from tags t where t.id + 0 = 3 and exists (select from items p where p.id = t.id and coalesce(p.size, t.id) in (select 1 / (id - id) from tags))
select t.id from tags t where t.id + 0 = 3 and not exists (select from items p where p.id = t.id and coalesce(p.size, t.id) in (select 1 / (id - id) from tags))
select i.id from items i where i.id = 3 and exists (select from tags t where t.id = i.id and 1 / (t.id - 3) in (select id from noisy))
select a.id from tags c, items a, tags b where c.id + 0 = 3 and a.id = c.id and b.id = a.size and b.id = a.parent + 1 and a.parent + 1 = 1 / (c.id - 3)
select i.id from items i left join tags t on t.id = i.size where i.id = 3 and case when false then t.id else 1 / floor(random()) end > 0
select i.id from items i, (select 1 as one) t where i.id = 3 and t.one / floor(random()) > 0
select t.id from tags t where t.id = 1 and exists (select from items p where p.id = 3 and t.id / floor(random()) > 0)
