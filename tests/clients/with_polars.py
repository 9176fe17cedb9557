"""polars reads through ConnectorX, which is built on rust-postgres, and through ADBC."""

import connectorx
import polars
from common import SPENDING, URL, show

ORDERS = """select id, paid, weight, total, due, placed, shipped, token::uuid, details::jsonb, sizes
    from orders order by id"""
TICKETS = "select * from tickets order by id"

url = URL.replace("postgres:", "postgresql:", 1)
for sql in (TICKETS, ORDERS, SPENDING):
    frame = polars.read_database_uri(sql, url)
    show("polars", [frame.schema, *frame.rows()])
show("over ADBC", polars.read_database_uri(SPENDING, url, engine="adbc").rows())

for protocol in ("binary", "cursor", "csv", "simple"):
    sql = "select id, name, phone from customers order by id"
    show(
        protocol, connectorx.read_sql(url, sql, protocol=protocol, return_type="arrow").to_pylist()
    )

# For pandas it counts the rows first, and to split a query it asks for the key's range.
parts = connectorx.read_sql(url, "select * from tickets", partition_on="id", partition_num=2)
show("in parts", parts.sort_values("id").to_dict("records"))
