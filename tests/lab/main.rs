//! The workshop: its lessons, their pages and the classroom.
#![cfg(feature = "shop")]

mod bench;
mod command;
mod plays;
mod searches;
#[path = "../support/mod.rs"]
mod support;
