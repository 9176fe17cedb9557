-- All that ana may see. Alone, this is the plain database that the proxy must pass for.
create table customers (id int primary key, name text, team text, phone text);
create table orders (
  id bigint primary key,
  customer_id int not null references customers,
  paid boolean,
  weight float8,
  total numeric(10, 2),
  due date,
  placed timestamp,
  shipped timestamptz,
  wait interval,
  token uuid,
  details jsonb,
  seal bytea,
  sizes int[],
  labels text[]
);
comment on table customers is 'People who buy';
comment on column customers.phone is 'Where to call';
comment on table orders is 'What they bought';
comment on column orders.total is 'With tax';

insert into customers values
  (1, 'Ada', 'red', 'nnn-0101'), (2, 'Zoë "Z", O''Neil', 'red', 'nnn-0102'), (4, '', 'red', null);
insert into orders values
  (1, 1, true, 1.5, 1234.50, '2024-02-29', '2024-02-01 10:30:00.25', '2024-02-02 23:00+02',
    '1 mon 2 days 03:04:05', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a": [1, null], "gift": true}',
    '\x00ff10', '{1,2,3}', '{new,"two words"}'),
  (2, 2, false, -0.001, -0.05, '1999-12-31', '1969-07-20 20:17:40', '1999-12-31 23:59:59.999999Z',
    '-00:00:01.5', '00000000-0000-0000-0000-000000000000', '"text"', '\x', '{}',
    array[e'tab\there', null, 'a,"b"\']);
insert into orders (id, customer_id) values (3, 4);
insert into orders (id, customer_id, paid, total, due)
  select 5000000000 + n, 1 + n % 2, n % 3 = 0, n * 10.25, date '2024-03-01' + n * 9
  from generate_series(1, 7) n;
