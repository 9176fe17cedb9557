-- Run after visible.sql. Drivers look an enum up in the catalog before they can read it.
create type state as enum ('new', 'open', 'closed');
create table tickets (id int primary key, customer_id int, state state);
insert into tickets values (1, 1, 'closed'), (2, 2, 'new'), (3, 1, 'open'), (4, null, null);
