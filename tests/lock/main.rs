//! The lock and its connection, against real Redis servers.
#![cfg(feature = "shop")]

mod address;
mod connection;
mod faults;
mod holding;
mod job;
mod model;
mod rig;
mod tls;
mod topologies;
mod waiting;
