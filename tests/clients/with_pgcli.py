"""Runs statements as pgcli's prompt does, and loads its completions."""

from common import ADDRESS, DATABASE, ORDERS, TABLES, show
from pgcli.completion_refresher import CompletionRefresher
from pgcli.pgcompleter import PGCompleter
from pgcli.pgexecute import PGExecute
from pgspecial.main import PGSpecial
from prompt_toolkit.document import Document

session = PGExecute(DATABASE, ADDRESS.username, ADDRESS.password, ADDRESS.hostname, ADDRESS.port)
special = PGSpecial()
described = [f"\\d {table}" for table in TABLES]
for text in [ORDERS, "table customers order by id", *described, "\\dt", "\\di", "\\dT", "\\df"]:
    for _, rows, headings, status, *_ in session.run(text, special):
        kept = [index for index, heading in enumerate(headings) if heading != "Owner"]
        show(text, [[row[index] for index in kept] for row in [headings, *rows]] + [status])

completer = PGCompleter(smart_completion=True, pgspecial=special)
for refresh in CompletionRefresher.refreshers.values():
    refresh(completer, session)
for text in ("select * from public.", "select * from orders o join customers c on "):
    offered = completer.get_completions(Document(text), None)
    # Those from the catalog, less its built-in functions.
    kinds = ("table", "column", "fk join")
    show(text, sorted(each.text for each in offered if each.display_meta_text in kinds))
