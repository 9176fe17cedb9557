"""Reads through postgres_fdw. The second argument is the database that gets the foreign tables."""

import sys
from urllib.parse import urlsplit

import psycopg
from common import ORDERS, SPENDING, URL, show

url = urlsplit(URL)

with psycopg.connect(sys.argv[2]) as local, local.transaction(force_rollback=True):
    local.execute(f"""
        create extension postgres_fdw;
        create server shop foreign data wrapper postgres_fdw options
            (host '{url.hostname}', port '{url.port}', dbname '{url.path[1:]}', fetch_size '3');
        create user mapping for current_user server shop options
            (user '{url.username}', password '{url.password or ""}');
        create type state as enum ('new', 'open', 'closed');
        import foreign schema public from server shop into public;
        create table visits as select n as customer_id from generate_series(1, 4) n""")

    for sql in [
        """select table_name, column_name, udt_name, numeric_precision, numeric_scale, is_nullable
        from information_schema.columns where table_schema = 'public'
        order by table_name, ordinal_position""",
        ORDERS,
        # Sent to the remote server whole.
        SPENDING,
        "select id from orders where total > 20 and due < '2024-04-15' order by id desc limit 2",
        # Joined here.
        "select * from visits left join customers on id = customer_id order by customer_id",
        # One remote cursor for each visit, with a parameter.
        """select (select max(total) from orders o where o.customer_id = v.customer_id)
        from visits v order by customer_id""",
    ]:
        show("rows", local.execute(sql))
        # A local savepoint makes a remote one.
        with local.transaction():
            local.execute("select count(*) from customers")
