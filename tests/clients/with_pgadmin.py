"""Sends pgAdmin, in desktop mode, the requests that its pages would, by Flask's test client."""

import builtins
import json
import re
import sys
import time
from contextlib import redirect_stdout
from importlib.metadata import distribution
from itertools import count
from typing import Any

from common import ADDRESS, DATABASE, SPENDING, show

# The server's own objects. Their lists must open, but hold other things behind the proxy.
OF_THE_SERVER = {"role", "tablespace", "catalog", "extension", "language", "cast"}
FOR_SUPERUSERS = {"subscription"}

# Owners, privileges, OIDs, sizes and storage.
UNLIKE = re.compile(
    r"owner|acl|oid|relid|typid|typarray|typnamespace|^references$|^rows_cnt$|tuples|toast|vacuum"
)
UNLIKE_SQL = re.compile(r"OWNER|AUTHORIZATION|GRANT|REVOKE|^$", re.IGNORECASE)


def start() -> Any:
    sys.path.insert(0, str(distribution("pgadmin4").locate_file("pgadmin4")))
    vars(builtins)["SERVER_MODE"] = False
    import config

    for setting in """UPGRADE_CHECK_ENABLED SHOW_GRAVATAR_IMAGE LLM_ENABLED AUTO_DISCOVER_SERVERS
            MASTER_PASSWORD_REQUIRED USE_OS_SECRET_STORAGE""".split():
        setattr(config, setting, False)
    from pgAdmin4 import app

    app.config["WTF_CSRF_ENABLED"] = False
    app.PGADMIN_INT_KEY = ""
    browser = app.test_client()
    browser.get("/", follow_redirects=True)
    return browser


def call(method: str, path: str, body: object = None) -> Any:
    with redirect_stdout(sys.stderr):
        reply = browser.open(path, method=method, json=body)
    assert reply.status_code == 200, f"{path}: {reply.status} {reply.text}"
    return json.loads(reply.text)


def get(path: str) -> Any:
    return call("GET", path)


def alike(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: alike(item) for key, item in value.items() if not UNLIKE.search(key)}
    return [alike(item) for item in value] if isinstance(value, list) else value


def open_tabs(node: dict[str, Any], path: str) -> None:
    kind, title = node["_type"], f"{node['_type']} {node['label']}"
    properties, sql = get(f"/browser/{kind}/obj/{path}"), get(f"/browser/{kind}/sql/{path}")
    if kind in ("database", "table", "column", "primary_key"):
        get(f"/browser/{kind}/stats/{path}")
    dependencies = get(f"/browser/{kind}/dependency/{path}")
    dependents = get(f"/browser/{kind}/dependent/{path}")
    if kind not in ("database", "schema"):
        show(title, [f"{key}: {value}" for key, value in alike(properties).items()])
        show("SQL", [line for line in sql.splitlines() if not UNLIKE_SQL.search(line)])
        for tab, objects in (("dependencies", dependencies), ("dependents", dependents)):
            show(tab, sorted(each["name"] for each in objects if each["type"] != "role"))


def browse(kind: str, path: str) -> None:
    """Expands a node of the tree, and all below it."""
    for child in get(f"/browser/{kind}/children/{path}")["data"]:
        if child["_type"] == "coll-constraints":
            nodes = get(f"/browser/constraints/nodes/{path}/")["data"]
        else:
            listed = child["_type"].removeprefix("coll-")
            nodes = get(f"/browser/{listed}/nodes/{path}/")["data"]
            if listed not in FOR_SUPERUSERS:
                get(f"/browser/{listed}/obj/{path}/")
            if listed in OF_THE_SERVER:
                continue
        if child["_type"] == "coll-database":
            nodes = [node for node in nodes if node["label"] == DATABASE]
        else:
            show(child["label"], [node["label"] for node in nodes])
        for node in nodes:
            below = f"{path}/{node['_id']}"
            found[node["_type"], node["label"]] = node["_id"]
            open_tabs(node, below)
            if node["inode"]:
                browse(node["_type"], below)


def show_result(title: str, editor: int) -> None:
    while (result := get(f"/sqleditor/poll/{editor}")["data"])["status"] == "Busy":
        time.sleep(0.05)
    assert result["status"] == "Success", result
    show(title, [column["name"] for column in result["colinfo"]])
    show("types", sorted(each["typname"] for each in result["types"]))
    show("keys", [result["primary_keys"]])
    show("rows", result["result"])


with redirect_stdout(sys.stderr):
    browser = start()
login = {"host": ADDRESS.hostname, "port": ADDRESS.port, "username": ADDRESS.username}
added = call("POST", "/browser/server/obj/1/", {"name": "shop", "db": DATABASE, **login})
server_id = added["node"]["_id"]
server = f"1/{server_id}"
call("POST", f"/browser/server/connect/{server}", {"password": ADDRESS.password})
get(f"/browser/server/obj/{server}")

found: dict[tuple[str, str], int] = {}
browse("server", server)
database = f"{server}/{found['database', DATABASE]}"

for panel in ("activity", "locks", "prepared"):
    get(f"/dashboard/{panel}/{database.removeprefix('1/')}")
get(f"/dashboard/config/{server_id}")
charts = "session_stats,tps_stats,ti_stats,to_stats,bio_stats"
get(f"/dashboard/dashboard_stats/{database.removeprefix('1/')}?chart_names={charts}")

editors = count(1)
for table in ("customers", "orders", "tickets"):
    editor, first_rows = next(editors), 1
    target = f"table/{database}/{found['table', table]}"
    call("POST", f"/sqleditor/initialize/viewdata/{editor}/{first_rows}/{target}", {})
    get(f"/sqleditor/view_data/start/{editor}")
    show_result(table, editor)

editor = next(editors)
call("POST", f"/sqleditor/initialize/sqleditor/{editor}/{database}", {"dbname": DATABASE})
for sql in (SPENDING, "select id, state from tickets order by id"):
    call("POST", f"/sqleditor/query_tool/start/{editor}", {"sql": sql, "explain_plan": None})
    show_result("query", editor)
typed = "select * from orders where orders.t"
completions = call("POST", f"/sqleditor/autocomplete/{editor}", [typed, typed])
show("completions", sorted(completions["data"]["result"]))
