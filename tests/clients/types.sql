create extension citext;
create type mood as enum ('sad', 'fine', 'glad');
create domain score as int check (value between 0 and 10);
create table people (id int, email citext, mood mood, moods mood[], score score);
insert into people values
  (1, 'Ada@Example.org', 'glad', '{sad,glad}', 9), (2, 'bo@example.org', 'sad', '{}', 3),
  (3, 'ADA@example.org', 'fine', null, null), (-1, 'ada@example.org', 'glad', '{fine}', 1);

create table events (id int, day date) partition by range (day);
create table events_2024 partition of events for values from ('2024-01-01') to ('2025-01-01');
create table events_other partition of events default;
insert into events values (1, '2024-05-01'), (2, '2025-05-01'), (-1, '2024-06-01');

create view cheerful as select id, email from people where mood > 'sad';
