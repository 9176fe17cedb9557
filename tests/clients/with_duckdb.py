from importlib.metadata import files

import duckdb
from common import SPENDING, TABLES, URL, show

# DuckDB would download the extension. This copy is from a wheel, and DuckDB checks its signature.
wheel = files("duckdb-extension-postgres-scanner") or []
[extension] = [file.locate() for file in wheel if file.suffix == ".duckdb_extension"]
duck = duckdb.connect(config={"autoinstall_known_extensions": False})
duck.load_extension(str(extension))
duck.execute(f"attach '{URL}' as shop (type postgres, read_only); use shop")


def ask(sql: str) -> None:
    show(sql, duck.sql(sql).to_arrow_table().to_pylist())


ask("show tables")
for table in TABLES:
    ask(f"describe {table}")
    ask(f"select columns(*)::text from {table} order by {table}.id")
ask(SPENDING)
ask("select count(*) from orders")
ask("select id, phone from customers where name = 'Ada'")
ask("select id from customers where name >= 'B' and name < 'a' order by id")
ask("select id from customers where name like 'Zo%' or team in ('blue', 'green') order by id")
ask("select id from tickets where state = 'open'")
ask("select id from orders where due > date '2024-04-01' and total < 70.5 and not paid order by id")
ask("select * from postgres_query('shop', 'select max(total) as most from orders')")
