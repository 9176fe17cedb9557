const { Client } = require("pg");
const Cursor = require("pg-cursor");
const { show, tables, url } = require("./common.js");

async function main() {
  const client = new Client({ connectionString: url, statement_timeout: 60000 });
  await client.connect();
  for (const table of tables) {
    const { fields, rows } = await client.query(`select * from ${table} order by id`);
    show(table, [fields.map((field) => field.name), ...rows]);
  }
  const text = "select id, total from orders where customer_id = any($1) and due > $2 order by id";
  for (const values of [[[1, 3], new Date("2024-01-01")], [[2], "2024-04-01"]]) {
    show("prepared", (await client.query({ name: "orders", text, values })).rows);
  }
  const cursor = client.query(new Cursor("select id, shipped from orders order by id"));
  for (let rows; (rows = await cursor.read(4)).length > 0; ) show("batch", rows);
  await cursor.close();
  show("error", [await client.query("select kickback from orders").catch((error) => error.code)]);
  await client.end();
}

main();
