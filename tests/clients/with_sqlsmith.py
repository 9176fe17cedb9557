"""SQLsmith reads the schema and writes random statements. Each must get an orderly reply.

They are sent from here, since SQLsmith reports no SQLSTATEs. They call any function that the
catalog lists, so do not run this as a superuser.
"""

import re
import subprocess

import psycopg
from common import URL, show

COUNT = 200

arguments = ["--dry-run", "--exclude-catalog", "--seed=1", f"--max-queries={COUNT}"]
smith = subprocess.run(["sqlsmith", f"--target={URL}", *arguments], capture_output=True, text=True)
assert smith.returncode == 0, smith.stderr
statements = [sql for sql in smith.stdout.split(";\n") if sql.strip()]
show("statements", [len(statements)])
show("tables", sorted(set(re.findall(r"\bpublic\.(\w+) as ", smith.stdout))))

answered, failures = 0, []
with psycopg.connect(URL) as connection:
    connection.read_only = True
    for sql in statements:
        try:
            connection.execute("set local statement_timeout = '2s'")
            connection.execute(sql)
            answered += 1
        except psycopg.Error as error:
            assert not connection.broken, f"{sql}\n{error}"
            if error.sqlstate in (None, "XX000", "58000"):
                failures.append(f"{sql}\n{error.sqlstate}: {error}")
        connection.rollback()
assert not failures, "\n\n".join(failures)
show("some were answered", [answered > 0])
