//! Logs the failures of Redis and Postgres, at a rate that a person can read.

use std::{num::NonZeroU32, sync::LazyLock};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

/// In an outage every turn of every sale fails, all for the same cause.
static LINES: LazyLock<DefaultDirectRateLimiter> = LazyLock::new(|| {
    let quota = Quota::per_second(NonZeroU32::new(10).unwrap());
    RateLimiter::direct(quota.allow_burst(NonZeroU32::new(100).unwrap()))
});

/// The span around the call says which sale or request it was for.
pub fn store_failed(store: &str, error: &dyn std::error::Error) {
    if LINES.check().is_ok() {
        tracing::warn!(%error, "a call to {store} failed");
    }
}
