from datetime import date, datetime
from decimal import Decimal
from urllib.parse import urlsplit

import pyodbc
from common import ORDERS, SPENDING, URL, pick, show

url = urlsplit(URL)
source = (
    f"Driver={{PostgreSQL Unicode}};Server={url.hostname};Port={url.port};"
    f"Database={url.path[1:]};Uid={url.username};Pwd={url.password or ''};"
)
COLUMN = "column_name data_type type_name column_size decimal_digits nullable ordinal_position"
KEY = "pktable_name pkcolumn_name fktable_name fkcolumn_name key_seq fk_name pk_name"

# The second way, which Tableau uses, reads through cursors.
for options in ("", "UseDeclareFetch=1;Fetch=3;"):
    connection = pyodbc.connect(source + options)
    cursor = connection.cursor()
    tables = cursor.tables(tableType="TABLE,VIEW")
    show("tables", pick(tables, "table_schem table_name table_type remarks"))
    for table in ("customers", "orders", "payroll"):
        show(f"columns of {table}", pick(cursor.columns(table, schema="public"), COLUMN))
        keys = cursor.primaryKeys(table, schema="public")
        show("primary key", pick(keys, "column_name key_seq pk_name"))
        keys = cursor.foreignKeys(foreignTable=table, foreignSchema="public")
        show("refers to", pick(keys, KEY))
        show("referred to by", pick(cursor.foreignKeys(table, schema="public"), KEY))
    indexes = cursor.statistics("orders", schema="public")
    show("indexes", pick(indexes, "index_name non_unique column_name"))
    assert cursor.getTypeInfo().fetchall()

    show("orders", cursor.execute(ORDERS))
    show("columns", [column[:2] for column in cursor.description])
    show("spending", cursor.execute(SPENDING))
    for condition, value in [
        ("id = ?", 5000000001),
        ("paid = ?", True),
        ("weight > ?", 1.25),
        ("total > ?", Decimal("60.5")),
        ("due < ?", date(2024, 3, 1)),
        ("placed < ?", datetime(2000, 1, 1)),
        ("seal = ?", b"\x00\xff\x10"),
        ("customer_id in (select id from customers where name like ?)", "Zoë%"),
    ]:
        sql = f"select id from orders where {condition} order by id"
        show(condition, cursor.execute(sql, value))

    # The driver's own savepoint keeps the transaction alive.
    try:
        cursor.execute("select * from payroll")
    except pyodbc.Error as error:
        show("error", error.args[:1])
    show("after the error", cursor.execute("select count(*) from customers"))
    connection.commit()
    connection.close()
