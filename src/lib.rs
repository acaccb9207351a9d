//! A flash-sale shop that never oversells, and the Redis lock behind it.

#[cfg(feature = "shop")]
pub mod stack;
