-- Three keys lead from a line to its customer. Half of the customers are the red team's.
create table customer as
  select n as id, (array['blue', 'red'])[1 + n % 2] as team from generate_series(1, {rows} / 100) n;
create table purchase as
  select n as id, 1 + (n - 1) % ({rows} / 100) as customer_id
  from generate_series(1, {rows} / 10) n;
create table invoice as
  select n as id, 1 + (n - 1) % ({rows} / 10) as purchase_id from generate_series(1, {rows} / 4) n;
create table line as
  select n as id, 1 + (n - 1) % ({rows} / 4) as invoice_id, n % 7 as kind, n % 1000 as amount
  from generate_series(1, {rows}) n;
alter table customer add primary key (id);
alter table purchase add primary key (id), add foreign key (customer_id) references customer;
alter table invoice add primary key (id), add foreign key (purchase_id) references purchase;
alter table line add primary key (id), add foreign key (invoice_id) references invoice;
create index on customer (team);
create index on purchase (customer_id);
create index on invoice (purchase_id);
create index on line (invoice_id);
