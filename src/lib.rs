//! A flash-sale shop that never oversells, and the Redis lock behind it.
//!
//! To use the lock in your own program, turn the default features off and start at [`lock`]. The
//! other modules are the insides of the `seckill` binary, and may change in any release.

pub mod connection;
pub mod lock;

#[cfg(feature = "shop")]
pub mod batch;
#[cfg(feature = "shop")]
pub mod cli;
#[cfg(feature = "shop")]
pub mod domain;
#[cfg(feature = "shop")]
pub mod gate;
#[cfg(feature = "shop")]
pub mod lab;
#[cfg(feature = "shop")]
pub mod ledger;
#[cfg(feature = "shop")]
pub mod metrics;
#[cfg(feature = "shop")]
pub mod race;
#[cfg(feature = "shop")]
pub mod shop;
#[cfg(feature = "shop")]
pub mod stack;
#[cfg(feature = "shop")]
pub mod strategy;
#[cfg(feature = "shop")]
pub mod web;
