-- Run after visible.sql, this adds all that ana may not see.
update customers set phone = replace(phone, 'nnn', '555');
insert into customers values (3, 'Mallory', 'blue', '555-0103');
insert into orders (id, customer_id, total, labels) values (4, 3, 999, '{Mallory}');

alter table orders add kickback int default 7;
comment on column orders.kickback is 'The kickback';
create index on orders (kickback);

create table payroll (id int primary key, customer_id int references customers, salary int);
comment on table payroll is 'The payroll';
insert into payroll values (1, 1, 100);
analyze;
