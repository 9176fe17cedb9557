"""Times TPC-H on DataFusion and DuckDB, with the policy of tests/rig/tpch.rs written as views.

usage: rivals.py FOLDER     (which holds a Parquet file for each table)

It reads one JSON request a line, with `engine` and `sql`. It answers each on one line, with
`milliseconds` and `rows`, whose cells are joined by `|`.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import datafusion
import duckdb

# Runs a query, and gives an Arrow table.
Engine = Callable[[str], Any]

# `{stored}` is the table's file, and `{name_hash}` the engine's spelling of SHA-256 in hex.
VIEWS = {
    "region": "select * from {stored}",
    "nation": "select * from {stored}",
    "partsupp": "select * from {stored}",
    "part": "select * from {stored} where p_size < 48",
    "lineitem": "select * from {stored} where l_shipmode <> 'RAIL'",
    "supplier": """
        select s_suppkey, s_name, s_address, s_nationkey, cast(null as varchar) as s_phone,
          round(s_acctbal, -2) as s_acctbal, s_comment
        from {stored} where s_acctbal > -500""",
    "customer": """
        select c_custkey, {name_hash} as c_name, 'XXXXXXXX' as c_address, c_nationkey,
          left(c_phone, 4) || translate(
            regexp_replace(substr(c_phone, 5), '[^0-9(),.@-]', 'x', 'g'), '0123456789', 'nnnnnnnnnn'
          ) as c_phone,
          c_acctbal, c_mktsegment, c_comment
        from {stored} where c_mktsegment in ('AUTOMOBILE', 'BUILDING', 'FURNITURE', 'HOUSEHOLD')""",
    "orders": """
        select o_orderkey, o_custkey, o_orderstatus, o_totalprice,
          cast(date_trunc('month', o_orderdate) as date) as o_orderdate,
          o_orderpriority, o_shippriority, o_comment
        from {stored} where o_orderpriority <> '5-LOW'""",
}


def open_datafusion(folder: Path) -> Engine:
    # As floats, Q6's `0.06 + 0.01` is less than 0.07, and the answer is wrong.
    config = datafusion.SessionConfig({"datafusion.sql_parser.parse_float_as_decimal": "true"})
    context = datafusion.SessionContext(config)
    for table, view in VIEWS.items():
        context.register_parquet(f"stored_{table}", folder / f"{table}.parquet")
        select = view.format(stored=f"stored_{table}", name_hash="encode(sha256(c_name), 'hex')")
        context.sql(f"create view {table} as {select}")
    return lambda sql: context.sql(sql).to_arrow_table()


def open_duckdb(folder: Path) -> Engine:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    # The bar would be drawn among the answers.
    connection.execute("set enable_progress_bar = false")
    for table, view in VIEWS.items():
        connection.read_parquet(str(folder / f"{table}.parquet")).create_view(f"stored_{table}")
        select = view.format(stored=f"stored_{table}", name_hash="sha256(c_name)")
        connection.execute(f"create view {table} as {select}")
    return lambda sql: connection.execute(sql).to_arrow_table()


def answer(engine: Engine, sql: str) -> dict[str, object]:
    started = time.perf_counter()
    table = engine(sql)
    milliseconds = (time.perf_counter() - started) * 1000
    rows = [
        "|".join("NULL" if cell is None else str(cell) for cell in row)
        for row in zip(*(column.to_pylist() for column in table.columns), strict=True)
    ]
    return {"milliseconds": milliseconds, "rows": rows}


def main() -> None:
    folder = Path(sys.argv[1])
    engines = {"datafusion": open_datafusion(folder), "duckdb": open_duckdb(folder)}
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps(answer(engines[request["engine"]], request["sql"])), flush=True)


if __name__ == "__main__":
    main()
