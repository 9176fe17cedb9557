"""Builds charts through Superset's REST API, and prints their data as JSON.

The first URL is an empty database for Superset's own tables. Each other one becomes a connection.
"""

import json
import os
import secrets
import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any


def for_sqlalchemy(url: str) -> str:
    return url.replace("postgres:", "postgresql:", 1)


def install(home: str, password: str) -> Any:
    config = Path(home, "superset_config.py")
    config.write_text(
        f"SECRET_KEY = {secrets.token_hex(32)!r}\n"
        f"SQLALCHEMY_DATABASE_URI = {for_sqlalchemy(sys.argv[1])!r}\n"
        "WTF_CSRF_ENABLED = TALISMAN_ENABLED = RATELIMIT_ENABLED = False\n"
        "LOG_LEVEL = 'WARNING'\n"
    )
    # Superset reads these as it is imported.
    os.environ.update(SUPERSET_HOME=home, SUPERSET_CONFIG_PATH=str(config))
    from flask_migrate import upgrade
    from superset.app import create_app

    app = create_app()
    with app.app_context():
        upgrade()
        app.appbuilder.add_permissions(update_perms=True)
        security = app.appbuilder.sm
        security.sync_role_definitions()
        admin = security.find_role("Admin")
        security.add_user("admin", "Ad", "Min", "admin@example.org", admin, password)
    return app


class Api:
    def __init__(self, app: Any, password: str) -> None:
        self.client = app.test_client()
        self.headers: dict[str, str] = {}
        token = self.post("security/login", username="admin", password=password, provider="db")
        self.headers["Authorization"] = f"Bearer {token['access_token']}"

    def call(self, method: str, path: str, **options: Any) -> Any:
        reply = self.client.open(f"/api/v1/{path}", method=method, headers=self.headers, **options)
        assert reply.status_code in (200, 201), f"{path}: {reply.status} {reply.text}"
        return reply.json

    def get(self, path: str, **query: str) -> Any:
        return self.call("GET", path, query_string=query)

    def post(self, path: str, **body: Any) -> Any:
        return self.call("POST", path, json=body)


def explore(api: Api, name: str, url: str) -> dict[str, Any]:
    source = {"database_name": name, "sqlalchemy_uri": for_sqlalchemy(url)}
    api.post("database/test_connection/", **source)
    database = api.post("database/", **source)["id"]
    [schema] = set(api.get(f"database/{database}/schemas/")["result"]) - {"information_schema"}
    tables = api.get(f"database/{database}/tables/", q=f"(schema_name:{schema})")["result"]
    orders = api.get(f"database/{database}/table_metadata/", name="orders", schema=schema)

    datasets = {
        table: api.post("dataset/", database=database, schema=schema, table_name=table)["id"]
        for table in ("customers", "orders")
    }
    grains = api.get(f"dataset/{datasets['orders']}")["result"]["time_grain_sqla"]

    def chart(table: str, **query: Any) -> list[list[Any]]:
        dataset = datasets[table]
        context = {"datasource": {"id": dataset, "type": "table"}, "queries": [query]}
        saved = api.post(
            "chart/",
            slice_name=f"{table} of {name}",
            viz_type="table",
            datasource_id=dataset,
            datasource_type="table",
            query_context=json.dumps(context),
        )
        [result] = api.get(f"chart/{saved['id']}/data/")["result"]
        return [list(row.values()) for row in result["data"]]

    total = {"expressionType": "SIMPLE", "aggregate": "SUM", "column": {"column_name": "total"}}

    def over_time(column: str, grain: str) -> list[list[Any]]:
        axis = {"columnType": "BASE_AXIS", "sqlExpression": column, "label": "at"}
        period = {"col": column, "op": "TEMPORAL_RANGE", "val": "1999-12-31T12:00:00 : 2024-04-01"}
        columns = [axis | {"timeGrain": grain}]
        return sorted(chart("orders", columns=columns, metrics=[total], filters=[period]))

    lab = api.post("sqllab/execute/", database_id=database, sql="select count(*) as n from orders")
    return {
        "tables": sorted(table["value"] for table in tables),
        "columns": [column["name"] for column in orders["columns"]],
        "phones": chart("customers", columns=["phone"], orderby=[["id", True]]),
        "totals": chart(
            "orders", columns=["customer_id"], metrics=[total], orderby=[["customer_id", True]]
        ),
        "count": lab["data"][0]["n"],
        "over time": {
            f"{column} by {grain}": over_time(column, grain)
            for column in ("due", "placed", "shipped")
            for grain, _ in grains
            # PostgreSQL cannot extract seconds from a date.
            if grain and not (column == "due" and grain.startswith("PT"))
        },
    }


with TemporaryDirectory() as home, redirect_stdout(sys.stderr):
    password = secrets.token_hex(16)
    api = Api(install(home, password), password)
    answers = [explore(api, f"shop {n}", url) for n, url in enumerate(sys.argv[2:])]
print(json.dumps(answers))
