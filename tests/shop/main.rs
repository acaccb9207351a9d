//! The shop through its API and commands, on real servers, Redis and Postgres.

#![cfg(feature = "shop")]

mod access;
mod buying;
mod commands;
mod exclusion;
mod faults;
mod history;
mod input;
mod keys;
mod operation;
mod orders;
mod overload;
mod sales;
mod slow_clients;
#[path = "../support/mod.rs"]
mod support;
