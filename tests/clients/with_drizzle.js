// Has Drizzle Kit write the schema, in TypeScript and in SQL.
const { execFileSync } = require("node:child_process");
const { readFileSync, readdirSync } = require("node:fs");
const { url } = require("./common.js");

const pull = ["pull", "--dialect", "postgresql", "--url", url, "--out", "pulled"];
execFileSync("node_modules/.bin/drizzle-kit", pull, { stdio: ["ignore", 2, 2] });
// The migration has a random name.
const migration = readdirSync("pulled").find((name) => name.endsWith(".sql"));
for (const name of ["schema.ts", "relations.ts", migration]) {
  // The tables come in the catalog's order, and so do the names that are imported.
  const parts = readFileSync(`pulled/${name}`, "utf8").split(/\n\n|--> statement-breakpoint\n/);
  const lines = (part) => part.split("\n").filter((line) => !/^(import|--|\/\*|\*\/|$)/.test(line));
  console.log(parts.map((part) => lines(part).join("\n")).sort().join("\n"));
}
