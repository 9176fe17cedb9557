-- The contracts of tests/rig/tpch.rs as row security. The views of `visible` keep only their masks.
alter schema visible rename to native;
create policy rule on part using (p_size < 48);
create policy rule on lineitem using (l_shipmode <> 'RAIL');
create policy rule on supplier using (s_acctbal > -500);
create policy rule on customer using (c_mktsegment in ('AUTOMOBILE', 'BUILDING', 'FURNITURE', 'HOUSEHOLD'));
create policy rule on orders using (o_orderpriority <> '5-LOW');
do $$
declare name text;
begin
  for name in select tablename from pg_policies loop
    execute format('alter table public.%I enable row level security', name);
    execute format('create or replace view native.%I with (security_invoker) as %s', name,
      regexp_replace(pg_get_viewdef(('native.' || name)::regclass), 'WHERE.*', ''));
  end loop;
end $$;
