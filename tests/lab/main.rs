//! The workshop: its lessons, their pages and the classroom.
#![cfg(feature = "shop")]

mod bench;
mod classroom;
mod command;
mod guest;
mod plays;
mod screens;
mod searches;
#[path = "../support/mod.rs"]
mod support;
