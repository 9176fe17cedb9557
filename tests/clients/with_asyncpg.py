import asyncio
from datetime import date
from decimal import Decimal

import asyncpg
from common import ORDERS, SPENDING, URL, show


async def read(connection):
    statement = await connection.prepare(ORDERS)
    show("columns", [(column.name, column.type.name) for column in statement.get_attributes()])
    show("orders", await statement.fetch())
    show("spending", await connection.fetch(SPENDING))

    # An array type that asyncpg has not met makes it query the catalog.
    for condition, value in [
        ("id = any($1)", [1, 4, 5000000001]),
        ("sizes && $1", [3, 9]),
        ("labels @> $1", ["new"]),
        ("due = any($1)", [date(2024, 2, 29), None]),
        ("total > $1", Decimal("60.5")),
    ]:
        sql = f"select id from orders where {condition} order by id"
        show(condition, await connection.fetch(sql, value))

    async with connection.transaction(isolation="repeatable_read", readonly=True):
        sql = "select id, total from orders where id > $1 order by id"
        show("iterated", [row async for row in connection.cursor(sql, 1, prefetch=2)])
        cursor = await connection.cursor(sql, 0)
        show("skipped", [await cursor.forward(3)])
        show("page", await cursor.fetch(2))
        try:
            async with connection.transaction():
                await connection.fetch("select * from payroll")
        except asyncpg.PostgresError as error:
            show("error", [error.sqlstate])
        show("after the savepoint", await cursor.fetch(2))


async def main():
    # With one connection, each use follows the pool's reset of the one before.
    async with asyncpg.create_pool(URL, min_size=1, max_size=1) as pool:
        async with pool.acquire() as connection:
            process = connection.get_server_pid()
            await read(connection)
            await connection.execute("set timezone = 'Asia/Tokyo'")
            show("set", [connection.get_settings().TimeZone])
        async with pool.acquire() as connection:
            assert connection.get_server_pid() == process, "the reset cost the connection"
            show("reset", [await connection.fetchval("show timezone")])
            await read(connection)


asyncio.run(main())
