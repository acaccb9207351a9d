//! A flash-sale shop that never oversells, and the Redis lock behind it.
//!
//! The library is the [`lock`] and its [`connection`]. To use them in your own program, turn the
//! default features off, which leaves the shop out.

pub mod connection;
pub mod lock;

#[cfg(feature = "shop")]
mod batch;
#[cfg(feature = "shop")]
mod cli;
#[cfg(feature = "shop")]
mod domain;
#[cfg(feature = "shop")]
mod gate;
#[cfg(feature = "shop")]
mod lab;
#[cfg(feature = "shop")]
mod ledger;
#[cfg(feature = "shop")]
mod logs;
#[cfg(feature = "shop")]
mod metrics;
#[cfg(feature = "shop")]
mod race;
#[cfg(feature = "shop")]
mod shop;
#[cfg(feature = "shop")]
mod stack;
#[cfg(feature = "shop")]
mod strategy;
#[cfg(feature = "shop")]
mod web;
#[cfg(feature = "shop")]
mod zookeeper;

/// What the `seckill` binary and the tests need. It is no API, and may change in any release.
#[cfg(feature = "shop")]
#[doc(hidden)]
pub mod internal {
    pub use crate::cli::main;

    macro_rules! expose {
        ($($name:ident),*) => { $(pub mod $name { pub use crate::$name::*; })* };
    }
    expose!(domain, gate, lab, ledger, race, stack, web);
}
