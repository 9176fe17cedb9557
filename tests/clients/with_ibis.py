import ibis
from common import TABLES, URL, show


def rows(title: str, table: ibis.Table) -> None:
    show(title, table.execute().to_dict("records"))


shop = ibis.connect(URL)
show("schemas", [shop.current_database, "public" in shop.list_databases()])
show("tables", sorted(shop.list_tables()))
for name in TABLES:
    show(name, shop.table(name).schema().items())
customers, orders, tickets = map(shop.table, TABLES)

rows("customers", customers.order_by("id"))
rows("tickets", tickets.filter(tickets.state == "open"))
rows("text", customers.filter(customers.name.lower().contains("ad") | customers.name.like("Z%")))
rows("dates", orders.filter(orders.due.year() == 2024).select("id", "total").order_by("id"))
months = orders.group_by(month=orders.placed.truncate("M")).aggregate(spent=orders.total.sum())
rows("months", months.order_by("month"))
joined = orders.join(customers, orders.customer_id == customers.id)
rows("joined", joined.group_by("phone").aggregate(n=ibis._.count()).order_by("phone"))
place = ibis.row_number().over(group_by="customer_id", order_by="id")
rows("numbered", orders.select("id", place=place).order_by("id"))

everyone = set(customers.id.execute())
for method in ("row", "block"):
    sampled = set(customers.sample(0.5, method=method).id.execute())
    whole = customers.sample(0.999999999, method=method, seed=1).count().execute()
    show(f"sample by {method}", [sampled <= everyone, whole])
