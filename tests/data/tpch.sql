-- TPC-H's tables, and in `visible` what the contracts of tests/rig/tpch.rs should leave of them.
create table region (r_regionkey bigint primary key, r_name text, r_comment text);
create table nation (n_nationkey bigint primary key, n_name text, n_regionkey bigint, n_comment text);
create table part (
  p_partkey bigint primary key, p_name text, p_mfgr text, p_brand text, p_type text, p_size int,
  p_container text, p_retailprice numeric(12,2), p_comment text);
create table supplier (
  s_suppkey bigint primary key, s_name text, s_address text, s_nationkey bigint, s_phone text,
  s_acctbal numeric(12,2), s_comment text);
create table partsupp (
  ps_partkey bigint, ps_suppkey bigint, ps_availqty int, ps_supplycost numeric(12,2), ps_comment text);
create table customer (
  c_custkey bigint primary key, c_name text, c_address text, c_nationkey bigint, c_phone text,
  c_acctbal numeric(12,2), c_mktsegment text, c_comment text);
create table orders (
  o_orderkey bigint primary key, o_custkey bigint, o_orderstatus text, o_totalprice numeric(12,2),
  o_orderdate date, o_orderpriority text, o_clerk text, o_shippriority int, o_comment text);
create table lineitem (
  l_orderkey bigint, l_partkey bigint, l_suppkey bigint, l_linenumber int, l_quantity numeric(12,2),
  l_extendedprice numeric(12,2), l_discount numeric(12,2), l_tax numeric(12,2), l_returnflag text,
  l_linestatus text, l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct text,
  l_shipmode text, l_comment text);
create index on partsupp (ps_partkey);
create index on orders (o_custkey);
create index on lineitem (l_orderkey);
create index on lineitem (l_partkey, l_suppkey);

create schema visible;
create view visible.region as table region;
create view visible.nation as table nation;
create view visible.partsupp as table partsupp;
create view visible.part as select * from part where p_size < 48;
create view visible.lineitem as select * from lineitem where l_shipmode <> 'RAIL';
create view visible.supplier as
  select s_suppkey, s_name, s_address, s_nationkey, null::text as s_phone,
    round(s_acctbal, -2) as s_acctbal, s_comment
  from supplier where s_acctbal > -500;
create view visible.customer as
  select c_custkey, encode(sha256(convert_to(c_name, 'UTF8')), 'hex') as c_name,
    'XXXXXXXX'::text as c_address, c_nationkey,
    left(c_phone, 4) || translate(regexp_replace(substr(c_phone, 5), '[^0-9(),.@-]', 'x', 'g'),
      '0123456789', 'nnnnnnnnnn') as c_phone,
    c_acctbal, c_mktsegment, c_comment
  from customer where c_mktsegment in ('AUTOMOBILE', 'BUILDING', 'FURNITURE', 'HOUSEHOLD');
create view visible.orders as
  select o_orderkey, o_custkey, o_orderstatus, o_totalprice,
    date_trunc('month', o_orderdate::timestamp)::date as o_orderdate, o_orderpriority,
    o_shippriority, o_comment
  from orders where o_orderpriority <> '5-LOW';
