//! A flash-sale shop that never oversells, and the Redis lock behind it.

pub mod connection;
pub mod lock;

#[cfg(feature = "shop")]
pub mod stack;
