// Prisma Client, over node-postgres. `prisma db pull` needs a program that no registry has.
const { execFileSync } = require("node:child_process");
const { writeFileSync } = require("node:fs");
const { PrismaPg } = require("@prisma/adapter-pg");
const { show, url } = require("./common.js");

const schema = `
generator client {
  provider = "prisma-client-js"
  output   = "client"
}
datasource shop {
  provider = "postgresql"
}
model customers {
  id     Int      @id
  name   String?
  phone  String?
  orders orders[]
}
model orders {
  id          BigInt    @id
  customer_id Int
  total       Decimal?
  shipped     DateTime? @shop.Timestamptz
  sizes       Int[]
  customer    customers @relation(fields: [customer_id], references: [id])
}`;

async function main() {
  writeFileSync("schema.prisma", schema);
  // `generate` does not run the schema engine, but downloads it unless a path is given.
  const offline = { CHECKPOINT_DISABLE: "1", PRISMA_SCHEMA_ENGINE_BINARY: "/bin/false" };
  const env = { ...process.env, ...offline };
  execFileSync("node_modules/.bin/prisma", ["generate"], { env, stdio: ["ignore", 2, 2] });
  const { PrismaClient } = require(`${process.cwd()}/client`);
  const prisma = new PrismaClient({ adapter: new PrismaPg({ connectionString: url }) });

  const orderBy = { id: "asc" };
  const include = { orders: { orderBy, take: 2 }, _count: true };
  show("customers", await prisma.customers.findMany({ orderBy, include }));
  const where = { total: { gt: 20 }, customer: { name: { contains: "AD", mode: "insensitive" } } };
  show("filtered", await prisma.orders.findMany({ where, orderBy }));
  const spending = { by: "customer_id", _sum: { total: true }, orderBy: { customer_id: "asc" } };
  show("spending", await prisma.orders.groupBy(spending));
  show("transaction", await prisma.$transaction([prisma.orders.count(), prisma.customers.count()]));
  await prisma.$disconnect();
}

main();
