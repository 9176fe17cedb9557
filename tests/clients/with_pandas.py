import pandas
import sqlalchemy as sa
from common import ORDERS, SPENDING, TABLES, URL, show

engine = sa.create_engine(sa.make_url(URL).set(drivername="postgresql+psycopg"))
for table in TABLES:
    frame = pandas.read_sql_table(table, engine).sort_values("id")
    show(table, [frame.dtypes.to_dict(), *frame.to_dict("records")])
show("spending", pandas.read_sql(SPENDING, engine).to_dict("records"))
for chunk in pandas.read_sql_query(ORDERS, engine.execution_options(yield_per=4), chunksize=4):
    show("chunk", chunk.to_dict("records"))
over = sa.text("select id, total from orders where total > :least order by id")
show("parameters", pandas.read_sql(over, engine, params={"least": 50}).to_dict("records"))
