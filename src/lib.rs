//! A flash-sale shop that never oversells, and the Redis lock behind it.
