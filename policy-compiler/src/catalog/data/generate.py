"""Writes the lists in this folder; run it through scripts/generate-catalog.

`read` prints one server's facts as a line of JSON, and `write` merges such lines. The lists' form
is described in ../stored.rs. No description, view definition or SQL body is read.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

Row = dict[str, str | None]
Server = dict[str, Any]

# From here on, OIDs differ between versions and builds. They are given anew, by the object's name.
FIRST_UNSTABLE = 10_000
FIRST_USER_OID = 16_384
TOAST = "(SELECT oid FROM pg_class WHERE relnamespace = 99)"

# The relations whose built-in rows are kept, each with the condition that picks them.
KEPT = {
    "pg_aggregate": "true",
    "pg_am": "true",
    "pg_amop": "true",
    "pg_amproc": "true",
    # Those of tables and views are made from the list of relations.
    "pg_attribute": "attrelid IN (SELECT indexrelid FROM pg_index) AND attrelid NOT IN " + TOAST,
    "pg_auth_members": "true",
    "pg_cast": "true",
    "pg_class": "oid NOT IN " + TOAST,
    "pg_collation": f"oid < {FIRST_UNSTABLE} OR collname = 'ucs_basic'",
    "pg_constraint": "contype <> 'c'",
    "pg_conversion": "true",
    "pg_depend": "deptype = 'e'",
    "pg_extension": "true",
    "pg_get_keywords()": "true",
    "pg_group": "true",
    "pg_index": "indrelid NOT IN " + TOAST,
    "pg_indexes": "true",
    "pg_init_privs": "objsubid = 0",
    "pg_language": "true",
    "pg_namespace": "nspname <> 'public'",
    "pg_opclass": "true",
    "pg_operator": "true",
    "pg_opfamily": "true",
    "pg_proc": "true",
    "pg_range": "true",
    "pg_roles": "true",
    "pg_tablespace": "true",
    "pg_ts_config": "true",
    "pg_ts_config_map": "true",
    "pg_ts_dict": "true",
    "pg_ts_parser": "true",
    "pg_ts_template": "true",
    "pg_type": "true",
    "information_schema.sql_features": "true",
    "information_schema.sql_implementation_info": "true",
    "information_schema.sql_sizing": "true",
}

# What stands in for prose, for code, and for what depends on the server's build or history.
REPLACED = {
    "character_value": """CASE implementation_info_name WHEN 'DBMS VERSION'
        THEN left(character_value, 2) || '.00.0000' ELSE character_value END""",
    "collversion": "NULL",
    "comments": "NULL",
    # `public` belongs to pg_database_owner in every version.
    "initprivs": """CASE objoid WHEN 2200
        THEN '{pg_database_owner=UC/pg_database_owner,=U/pg_database_owner}' ELSE initprivs END""",
    "proargdefaults": "NULL",
    "prosqlbody": "NULL",
    "prosrc": "CASE WHEN prolang IN (12, 13) THEN prosrc ELSE '' END",
    "relallfrozen": "0",
    "relallvisible": "0",
    "relfilenode": "0",
    "relfrozenxid": "0",
    "relminmxid": "0",
    "relpages": "0",
    "reltoastrelid": "0",
    "reltuples": "-1",
    "rolcanlogin": "false",
    "rolname": "CASE oid WHEN 10 THEN 'pactgate' ELSE rolname END",
    "typdefaultbin": "NULL",
}

# Facts that no column has.
ADDED = {
    "pg_proc": {"defaults": "pg_get_expr(proargdefaults, 0)"},
    "pg_type": {
        "spelling": """CASE WHEN typnamespace = 11 AND typname !~ '^_'
            THEN nullif(format_type(oid, NULL), typname) END"""
    },
}

# A column is `name:type`, then `!` if it is NOT NULL, and `~` if it has the default collation.
RELATIONS = """
SELECT c.oid::text, relname AS name, nspname AS schema, relkind AS kind, reltype::text,
  left(has_any_column_privilege('public', c.oid, 'SELECT')::text, 1) AS readable,
  string_agg(
    concat(attname, ':', typname, CASE WHEN attnotnull THEN '!' END,
      CASE attcollation WHEN 100 THEN '~' END), ' ' ORDER BY attnum) AS columns
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 JOIN pg_type t ON t.oid = atttypid
WHERE relkind IN ('r', 'v') GROUP BY c.oid, nspname ORDER BY c.oid
"""

REFERENCES = """
SELECT fktable::text AS relation, fkcols[1] AS column, pktable::oid::text AS class
FROM pg_get_catalog_foreign_keys() WHERE pkcols = '{oid}'
UNION ALL
SELECT relname, 'oid', c.oid::text FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
WHERE relkind = 'r' AND attname = 'oid'
"""

# Columns whose class is in another column.
CLASS_IN = {"objid": "classid", "refobjid": "refclassid", "objoid": "classoid"}


def ask(sql: str) -> list[Any]:
    url = f"postgres://postgres@127.0.0.1:{os.environ['PACTGATE_TEST_PORT']}/template1"
    command = [f"{os.environ['PG_BIN']}/psql", "-XAt", url, "-c"]
    command.append(f"SELECT coalesce(json_agg(q), '[]') FROM ({sql}) q")
    rows: list[Any] = json.loads(subprocess.check_output(command))
    return rows


def as_text(column: str, type_name: str) -> str:
    value = REPLACED.get(column, f'"{column}"')
    if type_name == "regproc":
        return f"{value}::oid::text"
    if type_name == "bool":
        return f"left({value}::text, 1)"
    if type_name == "_aclitem":
        return f"replace({value}::text, 'postgres', 'pactgate')"
    return f"({value})::text"


def read() -> Server:
    relations = ask(RELATIONS)
    layouts = {row["name"]: re.findall(r"(\w+):(\w+)", row["columns"]) for row in relations}
    layouts["pg_get_keywords"] = [("word", "text"), ("catcode", "char"), ("barelabel", "bool")]
    lists = {"relations": relations}
    for source, condition in KEPT.items():
        name = source.removeprefix("information_schema.").removesuffix("()")
        values = {column: as_text(column, type_name) for column, type_name in layouts[name]}
        values |= ADDED.get(name, {})
        targets = ", ".join(f'{value} AS "{column}"' for column, value in values.items())
        lists[name] = ask(f"SELECT {targets} FROM {source} WHERE {condition}")

    classes = {f"{row['relation']}.{row['column']}": row["class"] for row in ask(REFERENCES)}
    classes["relations.oid"] = classes["pg_class.oid"]
    classes["relations.reltype"] = classes["pg_type.oid"]
    names = {}
    for source, condition in KEPT.items():
        if f"{source}.oid" in classes:
            for row in ask(
                f"SELECT tableoid, oid, (pg_identify_object(tableoid, oid, 0)).identity "
                f"FROM {source} WHERE oid >= {FIRST_UNSTABLE} AND ({condition})"
            ):
                names[f"{row['tableoid']} {row['oid']}"] = f"{row['tableoid']} {row['identity']}"
    major = ask("SELECT current_setting('server_version_num')::int / 10000 AS major")[0]["major"]
    return {"major": major, "lists": lists, "classes": classes, "names": names}


def renumber(server: Server, oids: dict[str, int]) -> None:
    def renumbered(text: str, of_class: str) -> str:
        def one(found: re.Match[str]) -> str:
            if int(found[0]) < FIRST_UNSTABLE:
                return found[0]
            return str(oids[server["names"][f"{of_class} {found[0]}"]])

        return re.sub(r"\d+", one, text)

    for name, rows in server["lists"].items():
        for row in rows:
            for column, text in row.items():
                fixed = server["classes"].get(f"{name}.{column}")
                of_class = row.get(CLASS_IN.get(column), fixed)
                if text and of_class:
                    row[column] = renumbered(text, of_class)


def merged(by_major: dict[int, list[Row]]) -> list[tuple[list[int], Row]]:
    """Each row with the run of versions that have it. A column that one lacks does not count."""
    everywhere = sorted(set.intersection(*(set(rows[0]) for rows in by_major.values())))
    known: dict[tuple[str | None, ...], list[tuple[list[int], Row]]] = {}
    for major, rows in by_major.items():
        for row in rows:
            alike = known.setdefault(tuple(row[column] for column in everywhere), [])
            for majors, other in alike:
                if majors[-1] == major - 1 and other | row == row | other:
                    majors.append(major)
                    other.update(row)
                    break
            else:
                alike.append(([major], dict(row)))
    return [entry for alike in known.values() for entry in alike]


def cell(text: str | None) -> str:
    if text is None:
        return r"\N"
    if re.search(r"[\t\n]|^\\[NE]$", text):
        raise ValueError(f"no list can hold {text!r}")
    return text or r"\E"


def listed(by_major: dict[int, list[Row]]) -> str:
    entries = merged(by_major)
    counts: dict[str, Counter[str | None]] = {}
    for _, row in entries:
        for column, text in row.items():
            counts.setdefault(column, Counter())[text] += 1
    common = {column: texts.most_common(1)[0][0] for column, texts in counts.items()}
    # The columns that vary least come last, where their empty cells need no tabs.
    columns = list(counts)
    columns[2:] = sorted(
        columns[2:], key=lambda name: counts[name][common[name]] / counts[name].total()
    )
    lines = []
    for majors, row in entries:
        cells = ["" if len(majors) == len(by_major) else f"{majors[0]}-{majors[-1]}"]
        for column in columns:
            text = row.get(column, common[column])
            cells.append("" if text == common[column] and column != columns[0] else cell(text))
        lines.append(cells)
    lines.sort(key=lambda cells: [text.zfill(9) if text.isdigit() else text for text in cells[1:]])
    head = [["versions", *columns], ["common", *(cell(common[column]) for column in columns)]]
    return "".join("\t".join(cells).rstrip("\t") + "\n" for cells in head + lines)


def write(servers: list[Server]) -> None:
    servers.sort(key=lambda server: server["major"])
    names = sorted({name for server in servers for name in server["names"].values()})
    if FIRST_UNSTABLE + len(names) > FIRST_USER_OID:
        raise ValueError("the built-in objects do not fit below the first user's OID")
    oids = {name: oid for oid, name in enumerate(names, FIRST_UNSTABLE)}
    for server in servers:
        renumber(server, oids)
    for name in servers[0]["lists"]:
        text = listed({server["major"]: server["lists"][name] for server in servers})
        Path(__file__).with_name(f"{name}.tsv").write_text(text)


if __name__ == "__main__":
    if sys.argv[1:] == ["read"]:
        print(json.dumps(read()))
    else:
        write([json.loads(line) for line in sys.stdin])
