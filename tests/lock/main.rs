//! The lock and its connection, against real Redis servers.
#![cfg(feature = "shop")]

mod address;
#[path = "../support/certificate.rs"]
mod certificate;
mod connection;
mod faults;
mod hand_over;
mod holding;
mod job;
mod model;
mod rig;
mod spring;
mod threads;
mod tls;
mod topologies;
mod waiting;
