"""Runs each of psql's commands that describe the database, plain and with `+`."""

import csv
import io
import os
import re
import subprocess
from pathlib import Path

from common import URL, show

PSQL = str(Path(os.environ.get("PG_BIN", ""), "psql"))

# Of the user's own objects.
OWN = """d; dd; dD; ddp; dE; des; det; deu; dew; df; dfa; dfn; dfp; dft; dfw; da; dc; di; dl; dm;
    do; dO; dP; dPi; dPt; dPn; dRp; dRs; ds; dt; dT; dv; dX; dy; dtisv; lo_list; dt public.c*"""

# Of PostgreSQL's objects, whose descriptions are not Pactgate's to repeat.
BUILT_IN = """dA; dAc btree integer; dAf btree boolean; dAo btree bool_ops; dAp btree bool_ops; db;
    dC boolean; dcS utf8_to_koi8_r; daS bool_and; dfS lower; df pg_catalog.left text integer;
    dF english; dFd simple; dFt; dL; dLS; dn; dnS pg_catalog; doS + integer integer; dOS "C";
    dTS int4; dtS pg_class; dvS pg_tables; dDS information_schema.*; dx"""

# Only the headings must agree: the rows are the server's roles, databases, settings and prose.
OF_THE_SERVER = "dconfig; dconfig work_mem; dg; du; duS; l; dp; z; drds nobody; dFp"

# These have no `+` form, or none that an ordinary role may run.
WITHOUT_PLUS = {"da", "daS", "dd", "ddp", "dp", "z", "drds", "drg", "dX", "dRs", "db"}
UNLIKE = {"Owner", "Size", "Access privileges"}
# The prose and the SQL in PostgreSQL's own objects.
WRITTEN = {"Description", "Source code", "Internal name", "Check"}


def ask(command: str) -> str:
    arguments = [PSQL, "-X", "--csv", "-v", "ON_ERROR_STOP=1", URL, "-c", f"\\{command}"]
    reply = subprocess.run(arguments, capture_output=True, text=True)
    # It is no failure of the server's that there is nothing to list.
    failed = reply.returncode != 0 and not reply.stderr.startswith("Did not find any")
    assert not failed, f"\\{command}: {reply.stderr}"
    return reply.stdout


def both_forms(commands: str) -> list[str]:
    forms = []
    for command in commands.split(";"):
        name, *patterns = command.split()
        names = [name] if name in WITHOUT_PLUS else [name, f"{name}+"]
        forms += [" ".join([form, *patterns]) for form in names]
    return forms


def table(command: str, without: set[str]) -> list[list[str]]:
    rows = list(csv.reader(io.StringIO(ask(command))))
    dropped = {index for index, name in enumerate(rows[0] if rows else []) if name in without}
    return [[cell for index, cell in enumerate(row) if index not in dropped] for row in rows]


version = subprocess.check_output([PSQL, "--version"], text=True)
newer = "; drg" if int(re.findall(r"\d+", version)[0]) >= 16 else ""

for command in both_forms(f"{OWN}; d customers; d public.orders; d tickets; d orders_pkey"):
    show(command, table(command, UNLIKE))
for command in both_forms(BUILT_IN):
    show(command, table(command, UNLIKE | WRITTEN))
for command in both_forms(OF_THE_SERVER + newer):
    show(command, table(command, set())[:1])
for command in both_forms("d pg_catalog.pg_am; d pg_catalog.pg_tables"):
    show(command, [row[:2] for row in table(command, set())])
for command in ("conninfo", "encoding"):
    show(command, [bool(ask(command))])

# The catalog has only stand-ins for the definitions of PostgreSQL's functions and views.
for command in both_forms("sf pg_catalog.lower(text); sv pg_catalog.pg_tables"):
    ask(command)
