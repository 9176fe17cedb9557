"""Reads the tables of types.sql through psycopg and asyncpg."""

import asyncio

import asyncpg
import psycopg
from common import URL, show
from psycopg.types import TypeInfo
from psycopg.types.enum import EnumInfo, register_enum

# As text, these would sort, match and add differently.
QUESTIONS = [
    ("select * from people where id > $1 order by mood", 0),
    ("select id from people where mood > $1 order by id", "sad"),
    ("select id from people where $1 = any(moods) order by id", "glad"),
    ("select id from people where email = $1 order by id", "ada@EXAMPLE.org"),
    ("select count(distinct email), max(mood) from people where id > $1", 0),
    ("select score, score + 1 from people where score > $1 order by id", 0),
    ("select * from events where id < $1 order by day", 9),
    ("select * from cheerful where email like $1 order by id", "ada%"),
]
COLUMNS = """
    select attname, format_type(atttypid, atttypmod), typtype::text
    from pg_attribute join pg_type t on t.oid = atttypid
    where attrelid = $1::text::regclass and attnum > 0 order by attnum"""

with psycopg.connect(URL, autocommit=True, cursor_factory=psycopg.RawCursor) as connection:
    for table in ("people", "events", "cheerful"):
        show(table, connection.execute(COLUMNS, [table]))
    for sql, value in QUESTIONS:
        show(sql, connection.execute(sql, [value]))
    for sql in ("select 11::score", "select id from people where mood = 'cross'"):
        try:
            connection.execute(sql)
        except psycopg.Error as error:
            show(sql, [error.sqlstate])

# These work only if the catalog and the results agree on the types' OIDs.
with psycopg.connect(URL) as connection:
    mood = EnumInfo.fetch(connection, "mood")
    show("labels", mood.labels)
    register_enum(mood, connection)
    for binary in (False, True):
        sql = "select mood, moods from people order by id"
        show("as enums", connection.execute(sql, binary=binary))
    [email] = connection.execute("select email from people").description
    assert email.type_code == TypeInfo.fetch(connection, "citext").oid


async def main():
    connection = await asyncpg.connect(URL)
    for sql, value in QUESTIONS:
        statement = await connection.prepare(sql)
        show(sql, await statement.fetch(value))
        show("parameters", [parameter.name for parameter in statement.get_parameters()])
        show("columns", [column.type.name for column in statement.get_attributes()])
    sql = "select id from people where mood = any($1) order by id"
    show(sql, await connection.fetch(sql, ["sad", "glad"]))
    await connection.close()


asyncio.run(main())
