from adbc_driver_postgresql import dbapi
from common import ORDERS, SPENDING, URL, show

with dbapi.connect(URL) as connection, connection.cursor() as cursor:
    # Without parameters, the driver reads by binary COPY.
    for sql in (ORDERS, SPENDING):
        cursor.execute(sql)
        table = cursor.fetch_arrow_table()
        show("columns", [(field.name, str(field.type)) for field in table.schema])
        show("rows", table.to_pylist())

    cursor.execute("select name from customers where id > $1 and team = $2 order by id", (1, "red"))
    show("with parameters", cursor.fetchall())

    for name in ("customers", "orders"):
        schema = connection.adbc_get_table_schema(name, db_schema_filter="public")
        show(f"schema of {name}", [(field.name, str(field.type)) for field in schema])

    objects = connection.adbc_get_objects(catalog_filter=connection.adbc_current_catalog)
    [catalog] = objects.read_all().to_pylist()
    for schema in catalog["catalog_db_schemas"]:
        for table in sorted(schema["db_schema_tables"], key=lambda table: table["table_name"]):
            show("table", [(schema["db_schema_name"], table["table_name"], table["table_type"])])
            columns = table["table_columns"]
            show(
                "columns",
                sorted((c["ordinal_position"], c["column_name"], c["remarks"]) for c in columns),
            )
            for key in sorted(table["table_constraints"], key=lambda key: key["constraint_name"]):
                targets = key.pop("constraint_column_usage") or []
                show("key", [key, [(to["fk_table"], to["fk_column_name"]) for to in targets]])
