const { DataTypes, Op, Sequelize, col, fn } = require("sequelize");
const { show, tables, url } = require("./common.js");

async function main() {
  const options = { logging: false, define: { timestamps: false } };
  const sequelize = new Sequelize(url, options);
  await sequelize.authenticate();
  const schema = sequelize.getQueryInterface();
  show("tables", (await schema.showAllTables()).sort());
  for (const table of tables) {
    show(table, Object.entries(await schema.describeTable(table)));
    show("indexes", await schema.showIndex(table));
    const keys = await schema.getForeignKeyReferencesForTable(table);
    show("foreign keys", keys.map((key) => [key.constraintName, key.referencedTableName]));
  }

  const { DATE, DECIMAL, ENUM, TEXT } = DataTypes;
  const Customer = sequelize.define("customer", { name: TEXT, phone: TEXT });
  const Order = sequelize.define("order", { total: DECIMAL, shipped: DATE });
  const Ticket = sequelize.define("ticket", { state: ENUM("new", "open", "closed") });
  Customer.hasMany(Order, { foreignKey: "customer_id" });

  const find = async (title, model, query) =>
    show(title, (await model.findAll({ order: ["id"], ...query })).map((row) => row.toJSON()));
  await find("tickets", Ticket, { where: { state: ["open", "new"] } });
  await find("shipped", Order, { where: { shipped: { [Op.gt]: new Date("2000-01-01") } } });
  await find("included", Customer, {
    where: { name: { [Op.iLike]: "a%" } },
    include: Order,
    order: ["id", [Order, "id"]],
    limit: 2,
  });
  const attributes = ["customer_id", [fn("sum", col("total")), "spent"]];
  await find("spending", Order, { attributes, group: "customer_id", order: ["customer_id"] });
  show("count", [await sequelize.transaction((transaction) => Order.count({ transaction }))]);
  await sequelize.close();
}

main();
