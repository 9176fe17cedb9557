-- EXISTS as one join, with NULL in the keys of either side.
select id from shops s where exists (select from sales where shop = s.id and units > 5)
select id from shops s where not exists (select 1 from sales where shop = s.id)
select count(*) from sales x where not exists (select * from shops where shops.area = x.shop)
select count(*) from sales x where exists (select from shops where shops.area = x.shop and x.units > 2)
select count(*) from sales x where not exists (select from shops where shops.id = x.shop and x.units > 2)
select count(*) from sales x where x.shop = 3 and exists (select from sales y where y.bill = x.bill and y.units <> x.units)
select count(*) from sales x where exists (select from sales y where y.bill = x.bill and y.shop <> x.shop) and not exists (select from sales y where y.bill = x.bill and y.units > x.units)
select count(*) from sales x where exists (select from sales y where y.units = x.units and y.id > 100)
select id from shops s where exists (select from sales x where x.shop = s.id and not exists (select from areas a where a.id = x.units))
select id from shops s where exists (select from sales x join areas a on a.id = x.units where x.shop = s.id and a.name = 'a2')
with few as (select id, area from shops where id < 20) select id from few f where not exists (select from few g where g.area = f.id)
-- EXISTS that is no plain join.
select id from shops s where exists (select max(id) from sales where shop = s.id and units > 99)
select id from shops s where exists (select from areas a where a.id = s.area offset 1)
select id from shops s where s.area > 0 and exists (select from areas a where a.id = s.area and 6 / (a.id * s.area) > 1)
-- Joins that change sides, or are sifted first.
select s.area, count(*), sum(x.price) from sales x join shops s on s.id = x.shop group by 1
select count(*), count(s.id), count(x.shop) from sales x left join shops s on s.id = x.shop and s.area = 1 and s.id < 9
select count(*), count(s.id), count(x.id) from sales x full join (select * from shops where id > 30) s on s.id = x.shop
select count(*), count(x.id) from sales x right join (select * from shops where id > 30) s on s.id = x.shop and x.units > s.area
select x.kind, count(*) from shops s, sales x, areas a where s.id = x.shop and a.id = s.area and a.name = 'a1' group by 1
select count(*) from sales x, shops s, shops t where s.id = x.shop and t.area = s.area and t.id in (1, 5)
select count(*) from sales x join shops s on s.id = x.shop join areas a on a.id = s.area and a.id = x.units where a.name like '%2'
select count(*) from sales x left join shops s on s.id = x.shop join areas a on a.id = s.area where a.name = 'a1'
select x.id, s.area from shops s, sales x where s.id = x.shop and x.bill in (select bill from sales group by bill having sum(units) > 14) and x.id < 300
select count(*) from sales where shop in (select area from shops)
select count(*) from sales where shop not in (select id from shops where id < 9)
-- A date beside a moment.
select count(*) from sales where day < date '1969-12-20' + interval '1 month'
select count(*) filter (where day < timestamp '1969-12-25 12:00'), count(*) filter (where day <= timestamp '1969-12-25 12:00') from sales
select count(*) filter (where day > timestamp '1970-01-05 12:00'), count(*) filter (where timestamp '1969-12-25 12:00' <= day) from sales
select day = timestamp '1969-12-25 00:00', day = timestamp '1969-12-25 00:01', day <> timestamp '1969-12-25 00:01', count(*) from sales group by 1, 2, 3
-- A number beside a wider one.
select units < 2.5 + 0, units = 2.0 + 1, units >= 5000000000 + 1, price <= 1.005 * 2, price > 10 / 4.0, count(*) from sales group by 1, 2, 3, 4, 5
-- Arms that share conjuncts.
select (count(*), sum(id))::text from sales where kind = 'k1' and units = 1 or units = 2 and kind = 'k1' or kind = 'k1' and shop is null
select count(*) from sales where units = 1 or units = 1 and kind = 'k2'
select count(*) from sales x, shops s where s.id = x.shop and x.kind = 'k1' and s.area = 1 or s.id = x.shop and x.kind = 'k1' and x.units = 2
-- Conditions that the scan applies.
select id, kind, note from sales where id between 100 and 110 and kind <> 'k1'
select count(*) from sales where kind in ('k1', null) or not (kind in ('k0', 'k1'))
select count(*) from sales where not (kind in ('k1', null))
select count(*) from sales where kind in ('k0', 'k2', 'x', 'y') and note > 'a note that is longer than a view 5' and kind < note is not null
select count(*) from sales where kind is null and shop is not null
select kind = any ('{k1,NULL}'), units = any (array[1, 2]), units = any ('{}'), units = any (null::int[]), count(*) from sales group by 1, 2, 3, 4
