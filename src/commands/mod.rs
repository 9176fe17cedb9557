//! One file for each subcommand, which only parses its arguments and prints.

pub mod access;
pub mod audit;
pub mod check;
pub mod demo;
pub mod diff;
pub mod drift;
pub mod explain;
pub mod graph;
pub mod hash_password;
pub mod import;
pub mod merge;
pub mod outcome;
pub mod release;
pub mod serve;
pub mod snapshots;
pub mod verify;
