//! One file for each subcommand, which only parses its arguments and prints.
//!
//! `outcome` has what they share in loading, printing and exiting, and `client` logs in to a server
//! that one of them has started.

pub mod access;
pub mod audit;
pub mod check;
mod client;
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
