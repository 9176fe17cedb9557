-- Every third row is hidden. A row before the tenth is in no view that has a condition.
create table items (id int primary key, team text, kind int, code text, size int, price numeric(8, 2), made timestamptz);
insert into items select n, case n % 3 when 0 then 'blue' else 'red' end, n / 2, n::text, 1 + n % 5, n, now() from generate_series(1, 20000) n;
create index on items (kind);
create table kinds (id int primary key, label text, weight int);
insert into kinds select n, 'kind' || n, 1 from generate_series(0, 10000) n;
create table teams (who text, team text);
insert into teams values ('ana', 'red');
alter table items enable row level security;

create view chosen as select id, team, kind, code, size from items where id >= 10 and price > 0 and code not like '%x';
create view nested as select * from chosen where size in (0, 1, 2, 3, 4, 5);
create view recent with (security_invoker) as select * from items where id >= 10 and made > now() - interval '30 days';
create view barred with (security_barrier) as select * from chosen;
create view joined as select i.id, team, kind, code, size * weight as size from items i join kinds k on k.id = kind where k.id >= 5;
create view outer_joined as select i.id, team, kind, code, size, label from items i left join kinds k on k.id = kind where i.id >= 10;
create view united as select id, team, kind, code, size from chosen where id < 40 union all select * from chosen where id >= 40;
create view grouped as select id, team, kind, code, sum(size) as size from chosen group by 1, 2, 3, 4;
create view staged as with first as (select * from chosen) select * from first;
create view parsed as select id, team, kind, code, 0 * code::int + size as size from chosen;
analyze;
