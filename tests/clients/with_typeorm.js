const { DataSource, EntitySchema, ILike, MoreThan } = require("typeorm");
const { show, tables, url } = require("./common.js");

const id = { type: "int", primary: true };
const Customer = new EntitySchema({
  name: "customers",
  columns: { id, name: { type: "text" }, phone: { type: "text" } },
});
const Order = new EntitySchema({
  name: "orders",
  columns: { id, total: { type: "numeric" }, shipped: { type: "timestamptz" } },
  relations: {
    customer: { type: "many-to-one", target: "customers", joinColumn: { name: "customer_id" } },
  },
});

async function main() {
  const source = new DataSource({ type: "postgres", url, entities: [Customer, Order] });
  await source.initialize();
  const runner = source.createQueryRunner();
  const all = await runner.getTables();
  show("tables", all.filter((table) => table.schema === "public").map(({ name }) => name).sort());
  show("has", [await runner.hasTable("payroll"), await runner.hasColumn("orders", "kickback")]);
  for (const name of tables) {
    const table = await runner.getTable(name);
    const columns = table.columns.sort((one, other) => one.name.localeCompare(other.name));
    show(name, [table.comment, ...columns, table.indices, table.uniques, table.checks]);
    show("foreign keys", table.foreignKeys.map(({ referencedDatabase, ...key }) => key));
  }
  await runner.release();

  const orders = source.getRepository(Order);
  const where = { total: MoreThan(20), customer: { name: ILike("a%") } };
  const page = { where, relations: { customer: true }, order: { id: "ASC" }, skip: 0, take: 3 };
  show("page", await orders.findAndCount(page));
  const spending = orders.createQueryBuilder("o").innerJoin("o.customer", "c");
  spending.select("c.phone").addSelect("sum(o.total)", "spent").groupBy("c.id").orderBy("c.id");
  show("spending", await spending.getRawMany());
  await source.destroy();
}

main();
