//! The pages and the demo: over plain HTTP, and in a real browser where there is one.

#![cfg(feature = "shop")]

mod admin;
mod browser;
mod demo;
mod person;
mod rush;
mod safety;
mod storefront;
#[path = "../support/mod.rs"]
mod support;
