from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import psycopg
from common import ORDERS, SPENDING, URL, pick, show
from psycopg.types import TypeInfo
from psycopg.types.json import Jsonb

FIRST_ORDER = {
    "id": 1,
    "paid": True,
    "weight": 1.5,
    "total": Decimal("1234.50"),
    "due": date(2024, 2, 29),
    "placed": datetime(2024, 2, 1, 10, 30, 0, 250000),
    "shipped": datetime(2024, 2, 2, 21, tzinfo=UTC),
    "wait::interval": timedelta(days=32, hours=3, minutes=4, seconds=5),
    "token::uuid": UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    "details::jsonb": Jsonb({"a": [1, None], "gift": True}),
    "seal": b"\x00\xff\x10",
    "labels": ["new", "two words"],
}

with psycopg.connect(URL) as connection:
    for binary in (False, True):
        cursor = connection.execute(ORDERS, binary=binary)
        show("columns", pick(cursor.description, "name type_code precision scale"))
        show(f"orders, binary={binary}", cursor)
        show("spending", connection.execute(SPENDING, binary=binary))

    for column, value in FIRST_ORDER.items():
        for placeholder in ("%t", "%b"):
            cast = "::text[]" if column == "labels" else ""
            sql = f"select id from orders where {column} = {placeholder}{cast} order by id"
            show(sql, connection.execute(sql, [value]))

    # psycopg prepares a statement after five runs, and deallocates it on a rollback.
    for key in range(7):
        show("prepared", connection.execute("select * from customers where id = %s", [key]))
    connection.rollback()

    for binary in (False, True):
        with connection.cursor("pages", binary=binary) as cursor:
            cursor.execute("select id, total from orders where id > %s order by id", [1])
            show("first page", cursor.fetchmany(2))
            cursor.scroll(3)
            show("the rest", cursor.fetchall())

    with connection.pipeline():
        cursors = [
            connection.execute("select count(*) from orders where customer_id = %s", [key])
            for key in range(1, 5)
        ]
    show("pipeline", [cursor.fetchone() for cursor in cursors])

    for sql in ("table payroll", "select kickback from orders", "select 1 / (id - 1) from orders"):
        try:
            with connection.transaction():
                connection.execute(sql)
        except psycopg.Error as error:
            show("error", [error.sqlstate, connection.info.transaction_status.name])

    for options in ("format text", "format csv, header", "format binary"):
        cursor = connection.cursor()
        with cursor.copy(f"copy ({ORDERS}) to stdout ({options})") as copy:
            show(options, [b"".join(copy)])
        show("copied", [cursor.rowcount])

    for name in ("int4", "text", "numeric", "timestamptz", "jsonb", "hstore"):
        info = TypeInfo.fetch(connection, name)
        show(name, pick([info], "name oid array_oid regtype delimiter") if info else [])
