"""SchemaSpy writes its report on the schema. This prints the model that the pages are made of."""

import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from common import ADDRESS, DATABASE, show

# The folder above this Python's own is the one that scripts/install-clients fills.
JARS = Path(sys.prefix).parent / "schemaspy" / "*"
REPORT = Path("report")

# SchemaSpy has no telemetry to turn off.
command = ["java", "-XX:TieredStopAtLevel=1", "-cp", str(JARS), "org.schemaspy.Main"]
command += ["-t", "pgsql11", "-host", f"{ADDRESS.hostname}:{ADDRESS.port}", "-db", DATABASE]
command += ["-u", str(ADDRESS.username), "-s", "public", "-o", str(REPORT), "-imageformat", "svg"]
if ADDRESS.password:
    command += ["-p", ADDRESS.password]
spy = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
# It only logs a query that fails, and leaves that part of the report empty. Graphviz's complaints
# are about the size of the fonts.
complained = re.search(r"\b(WARN|ERROR) +- (?!dot -T)", spy.stdout)
assert spy.returncode == 0 and not complained, spy.stdout

for part in ElementTree.parse(REPORT / f"{DATABASE}.public.xml").getroot():
    for subject in part:
        # This is PostgreSQL's estimate, and the proxy shows no statistics.
        subject.attrib.pop("numRows", None)
        text = ElementTree.tostring(subject, encoding="unicode").strip()
        show(f"{subject.tag} {subject.get('name')}", [text.replace(f' catalog="{DATABASE}"', "")])
for name in ("insertionOrder.txt", "deletionOrder.txt"):
    show(name, (REPORT / name).read_text().splitlines())
show("pages", sorted(page.name for page in (REPORT / "tables").glob("*.html")))
