import sqlalchemy as sa
from common import URL, show

engine = sa.create_engine(sa.make_url(URL).set(drivername="postgresql+psycopg"))
inspector = sa.inspect(engine)
show("default schema", [inspector.default_schema_name])
show("schemas", inspector.get_schema_names())
show("tables", sorted(inspector.get_table_names()))
show("views", inspector.get_view_names() + inspector.get_materialized_view_names())
show("others", inspector.get_sequence_names() + inspector.get_foreign_table_names())
show("enums", inspector.get_enums())
show("has table", [inspector.has_table(name) for name in ("orders", "payroll")])

for table in ("customers", "orders"):
    columns = inspector.get_columns(table)
    show(table, [(c["name"], c["type"], c["nullable"], c["comment"]) for c in columns])
    show("comment", [inspector.get_table_comment(table)])
    show("primary key", [inspector.get_pk_constraint(table)])
    show("foreign keys", inspector.get_foreign_keys(table))
    show("indexes", inspector.get_indexes(table))
    show("unique", inspector.get_unique_constraints(table))
    show("checks", inspector.get_check_constraints(table))

metadata = sa.MetaData()
metadata.reflect(engine, views=True)
show("reflected", metadata.sorted_tables)
customers, orders = metadata.tables["customers"], metadata.tables["orders"]

with engine.connect() as connection:
    # The join's condition comes from the reflected foreign key.
    spending = (
        sa.select(customers.c.phone, sa.func.sum(orders.c.total))
        .join_from(customers, orders)
        .where(customers.c.id.in_([1, 2, 3]))
        .group_by(customers.c.phone)
        .order_by(customers.c.phone)
    )
    show("spending", connection.execute(spending))
    streaming = connection.execution_options(yield_per=3)
    show("orders", streaming.execute(orders.select().order_by(orders.c.id)))
