-- One table for Pactgate, and under `native` its twin with PostgreSQL's own policy and mask.
create table accounts (id int primary key, team text, card text, balance int);
insert into accounts
  select n, (array['blue', 'red', 'red', 'red'])[1 + n % 4], '5100-' || (10000000 + n), n % 1000
  from generate_series(1, {rows}) n;
create table secured (like accounts including all);
insert into secured table accounts;
alter table secured enable row level security;
create policy red on secured using (team = 'red');
create schema native;
create view native.accounts with (security_invoker) as
  select id, team, balance,
    translate(regexp_replace(left(card, -4), '[^0-9(),.@-]', 'x', 'g'), '0123456789', 'nnnnnnnnnn')
      || right(card, 4) as card
  from secured;
