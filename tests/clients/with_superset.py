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


def for_sqlalchemy(url):
    return url.replace("postgres:", "postgresql:", 1)


def install(home, password):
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
    def __init__(self, app, password):
        self.client, self.headers = app.test_client(), {}
        token = self.post("security/login", username="admin", password=password, provider="db")
        self.headers["Authorization"] = f"Bearer {token['access_token']}"

    def call(self, method, path, **options):
        reply = self.client.open(f"/api/v1/{path}", method=method, headers=self.headers, **options)
        assert reply.status_code in (200, 201), f"{path}: {reply.status} {reply.text}"
        return reply.json

    def get(self, path, **query):
        return self.call("GET", path, query_string=query)

    def post(self, path, **body):
        return self.call("POST", path, json=body)


def explore(api, name, url):
    source = {"database_name": name, "sqlalchemy_uri": for_sqlalchemy(url)}
    api.post("database/test_connection/", **source)
    database = api.post("database/", **source)["id"]
    assert "public" in api.get(f"database/{database}/schemas/")["result"]
    tables = api.get(f"database/{database}/tables/", q="(schema_name:public)")["result"]
    orders = api.get(f"database/{database}/table_metadata/", name="orders", schema="public")

    def chart(table, **query):
        dataset = api.post("dataset/", database=database, schema="public", table_name=table)["id"]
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
    lab = api.post("sqllab/execute/", database_id=database, sql="select count(*) as n from orders")
    return {
        "tables": sorted(table["value"] for table in tables),
        "columns": [column["name"] for column in orders["columns"]],
        "phones": chart("customers", columns=["phone"], orderby=[["id", True]]),
        "totals": chart(
            "orders", columns=["customer_id"], metrics=[total], orderby=[["customer_id", True]]
        ),
        "count": lab["data"][0]["n"],
    }


with TemporaryDirectory() as home, redirect_stdout(sys.stderr):
    password = secrets.token_hex(16)
    api = Api(install(home, password), password)
    answers = [explore(api, f"shop {n}", url) for n, url in enumerate(sys.argv[2:])]
print(json.dumps(answers))
