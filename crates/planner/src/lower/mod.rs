//! Rewrites a bound plan into the forms that an engine can run.
//!
//! `decorrelate` walks the plan and turns its subqueries into joins: `values` those of expressions,
//! and `lateral` those of `FROM`. Both evaluate a correlated plan with `domain`, which reads the
//! outer rows a second time; `copies` makes that safe. A simple `exists` needs only one join.
//! `products` keeps a subquery from being evaluated over a product of tables. `conditions` brings
//! comparisons into the forms that a scan can take. `lazy` makes `AND`, `OR` and `COALESCE` skip
//! the rows that are already decided. `orders` mends how DataFusion sorts arrays and records.
//! `zeros` keeps an outer -0 apart from 0.

pub mod conditions;
mod copies;
pub mod decorrelate;
mod domain;
mod exists;
mod lateral;
pub mod lazy;
pub mod orders;
mod products;
mod values;
mod zeros;
