-- A library's members and loans, and under `native` the same with PostgreSQL's policy and masks.
select setseed(0.5);
create table member (id int primary key, branch text, handle text, phone text, born date);
insert into member
  select n, (array['red', 'blue', 'green'])[1 + n % 3], 'Reader-' || n, '555-' || (1000000 + n),
    date '1950-01-01' + n * 7 % 20000
  from generate_series(1, {rows} / 5) n;
create table loan (
  id int primary key, member_id int, ticket text, phone text, shelf text, lent timestamp,
  is_open bool, fee numeric(6, 2));
insert into loan
  select n, nullif(who, 2), who::text, '555-' || (1000000 + who),
    case when n % 8 = 0 then 'sealed' else 'shelf ' || n % 8 end,
    timestamp '2022-01-01' + n * interval '7 minutes', n % 10 <> 0, n % 700 / 20.0
  from generate_series(1, {rows}) n, lateral (select 1 + n * 13 % ({rows} / 5) as who) borrower;
create index on member (upper(handle));
create index on loan (member_id);
create view open_loan as select id, member_id, shelf, fee from loan where is_open;
create table posting (librarian text, branch text);
insert into posting values ('ana', 'red'), ('ana', 'blue'), ('ivo', 'green');

alter table member enable row level security;
alter table loan enable row level security;
create policy posted on member
  using (branch in (select branch from posting where librarian = 'ana'));
create policy unsealed on loan using (shelf <> 'sealed');
create schema native;
create view native.member with (security_invoker) as
  select id, branch, handle, encode(sha256(convert_to(phone, 'UTF8')), 'hex') as phone, born
  from member;
create view native.loan with (security_invoker) as
  select id, member_id, ticket, encode(sha256(convert_to(phone, 'UTF8')), 'hex') as phone, shelf,
    lent, is_open, fee
  from loan;
create view native.open_loan with (security_invoker) as
  select id, member_id, shelf, fee from loan where is_open;

-- Sales and refunds in three channels. Here `native` has plain tables of only the visible rows.
create table calendar (day int primary key, year int);
insert into calendar select n, 2021 + n / 365 from generate_series(0, 1094) n;
create table native.calendar (like calendar including all);
insert into native.calendar table calendar;
do $$
declare
  channel text;
  name text;
begin
  foreach channel in array array['desk', 'post', 'web'] loop
    execute format('create table %s_sale as
      select n / 4 as receipt, n %% 4 as line, floor(random() * 1095)::int as day,
        floor(random() * sqrt({rows}) / 3)::int as title,
        floor(random() * sqrt({rows}) / 3)::int as buyer,
        1 + n %% 9 as copies, (n %% 900 / 10.0)::numeric(6, 2) as price,
        case when n / 4 %% 4 = 0 then ''blue'' else ''red'' end as team
      from generate_series(1, {rows} / 2) n', channel);
    execute format('create table %1$s_refund as
      select receipt, line, team from %1$s_sale where random() < 0.1', channel);
    foreach name in array array[channel || '_sale', channel || '_refund'] loop
      execute format('create table native.%1$s as select * from %1$s where team = ''red'';
        alter table %1$s add primary key (receipt, line);
        alter table native.%1$s add primary key (receipt, line)', name);
    end loop;
  end loop;
end $$;
