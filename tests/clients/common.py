"""What the Python clients share."""

import sys
from collections.abc import Iterable
from urllib.parse import urlsplit

URL = sys.argv[1]
ADDRESS = urlsplit(URL)
DATABASE = ADDRESS.path.lstrip("/")

# On the embedded engine, the columns that are cast are stored as text.
ORDERS = """
    select id, customer_id, paid, weight, total, due, placed, shipped, wait::interval,
        token::uuid, details::jsonb, seal, sizes, labels
    from orders order by id"""

SPENDING = """
    select c.name, c.phone, count(*) as orders, sum(o.total) as spent
    from customers c join orders o on o.customer_id = c.id
    group by c.id, c.name, c.phone order by c.id"""

TABLES = ("customers", "orders", "tickets")


def show(title: str, rows: Iterable[object]) -> None:
    print(f"# {title}")
    for row in rows:
        print(row)


def pick(rows: Iterable[object], fields: str) -> list[tuple[object, ...]]:
    return [tuple(getattr(row, field) for field in fields.split()) for row in rows]
