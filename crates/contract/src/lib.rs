//! ODCS files and policy files, and the rules in them. This crate is not a stable API.
//!
//! A contract is read like this:
//!
//! 1. `Contract::read` takes a file's name and bytes.
//! 2. `document::decode_within` turns the bytes into text, and `document::parse_within` turns that
//!    into a tree whose nodes know where they were written.
//! 3. `Annotations::read` takes the quality rules, sources and context as they are written. Then
//!    `odcs::variables::resolve` fills in the environment's variables where they say where data is.
//! 4. `odcs::read::contract` takes the objects and their columns from the tree, leniently, and
//!    `odcs::block::read` takes each `pactgate` block, strictly. Each mistake is a `Diagnostic`.
//! 5. `PolicyFile::read` reads the company's rules likewise, and `Company::of` joins its files.
//! 6. `rules::rules_for` gathers the grants and restrictions that bear on one dataset. Their SQL is
//!    still text, which the policy compiler binds.
//!
//! The other modules hold what several crates above this one share: `csv` splits tables and the
//! file of users, `table` and `listing` describe an engine's tables, `principal` says who asks, and
//! `edit` says what a pending edit takes away.

pub mod company;
pub mod csv;
pub mod document;
pub mod edit;
pub mod listing;
pub mod odcs;
pub mod principal;
pub mod rules;
pub mod table;
