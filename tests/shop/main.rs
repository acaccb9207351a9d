//! The shop through its API and commands, on real servers, Redis and Postgres.

#![cfg(feature = "shop")]

mod access;
mod broken_links;
mod buying;
mod commands;
mod damaged_gate;
mod deadline;
mod exclusion;
mod faults;
mod final_answers;
mod history;
mod input;
mod keys;
mod locked;
mod operation;
mod orders;
mod overload;
mod pooler;
mod read_only;
mod sales;
mod services;
mod slow_clients;
#[path = "../support/mod.rs"]
mod support;
mod upgrade;
mod zookeeper;
