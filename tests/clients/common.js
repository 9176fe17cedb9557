// What the Node.js clients share.
const { inspect } = require("node:util");

exports.url = process.argv[2];
exports.tables = ["customers", "orders", "tickets"];

exports.show = (title, rows) => {
  console.log(`# ${title}`);
  for (const row of rows) {
    console.log(inspect(row, { depth: null, breakLength: Infinity, compact: true }));
  }
};
