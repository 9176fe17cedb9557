"""Runs dbt's commands that only read, on a project whose sources are the shop's tables."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from common import ADDRESS, DATABASE, TABLES, show


def write(name: str, content: object) -> None:
    Path(name).write_text(json.dumps(content))


def dbt(*arguments: str) -> str:
    command = [str(Path(sys.executable).with_name("dbt")), *arguments, "--no-version-check"]
    reply = subprocess.run(command, capture_output=True, text=True)
    assert reply.returncode == 0, f"dbt {arguments}: {reply.stdout}{reply.stderr}"
    return reply.stdout


def artifact(name: str) -> Any:
    return json.loads(Path("target", name).read_text())


login = {"host": ADDRESS.hostname, "port": ADDRESS.port, "user": ADDRESS.username}
target = {
    "type": "postgres",
    "password": ADDRESS.password or "",
    "dbname": DATABASE,
    "schema": "public",
}
write("profiles.yml", {"shop": {"target": "shop", "outputs": {"shop": target | login}}})
flags = {"send_anonymous_usage_stats": False}
write("dbt_project.yml", {"name": "shop", "profile": "shop", "flags": flags})

key = {"name": "id", "data_tests": ["unique", "not_null"]}
tables: dict[str, dict[str, Any]] = {name: {"name": name, "columns": [key]} for name in TABLES}
freshness = {"warn_after": {"count": 1, "period": "day"}}
tables["orders"]["config"] = {"loaded_at_field": "shipped", "freshness": freshness}
Path("models").mkdir()
source = {"name": "shop", "schema": "public", "tables": list(tables.values())}
write("models/sources.yml", {"version": 2, "sources": [source]})

show("debug", ["All checks passed" in dbt("debug")])
spending = """select phone, sum(total) as spent from {{ source('shop', 'customers') }} c
    join {{ source('shop', 'orders') }} o on o.customer_id = c.id group by 1 order by 1"""
show("show", json.loads(dbt("show", "--quiet", "--output", "json", "--inline", spending))["show"])

dbt("docs", "generate")
for name, table in sorted(artifact("catalog.json")["sources"].items()):
    show(
        name, [table["metadata"]["type"], table["metadata"]["comment"], *table["columns"].values()]
    )

dbt("source", "freshness")
results = artifact("sources.json")["results"]
show("freshness", [(result["status"], result["max_loaded_at"]) for result in results])

dbt("test")
results = artifact("run_results.json")["results"]
show("tests", sorted((result["unique_id"], result["status"]) for result in results))
