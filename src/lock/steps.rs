//! The lock's single steps in Redis, on any connection. Each is one script, and safe to run twice.

use std::time::Duration;

use redis::{RedisResult, aio::ConnectionLike};

pub use super::scripts::Attempt;
use super::{
    name::{channel, token_key},
    scripts::HASH,
};
use crate::connection::PubSub;

/// The script behind [`try_acquire`] and [`try_acquire_fenced`].
pub const ACQUIRE_LUA: &str = include_str!("../../lua/lock/acquire.lua");
/// The script behind [`renew`].
pub const RENEW_LUA: &str = include_str!("../../lua/lock/renew.lua");
/// The script behind [`release`].
pub const RELEASE_LUA: &str = include_str!("../../lua/lock/release.lua");

/// Takes the lock for `owner` if it is free.
pub async fn try_acquire(
    redis: &mut impl ConnectionLike,
    name: &str,
    owner: &str,
    lease: Duration,
) -> RedisResult<Attempt> {
    HASH.try_acquire(redis, name, None, owner, lease).await
}

/// Takes the lock for `owner` if it is free, and draws the next fencing token.
pub async fn try_acquire_fenced(
    redis: &mut impl ConnectionLike,
    name: &str,
    owner: &str,
    lease: Duration,
) -> RedisResult<Attempt> {
    let token_key = Some(token_key(name));
    HASH.try_acquire(redis, name, token_key, owner, lease).await
}

/// Makes the lease last at least `lease` from now. `false` if the lock is no longer `owner`'s.
pub async fn renew(
    redis: &mut impl ConnectionLike,
    name: &str,
    owner: &str,
    lease: Duration,
) -> RedisResult<bool> {
    HASH.renew(redis, name, owner, lease).await
}

/// Frees the lock and says how many listeners that woke. `None` if it was no longer `owner`'s.
pub async fn release(
    redis: &mut impl ConnectionLike,
    name: &str,
    owner: &str,
    pub_sub: PubSub,
) -> RedisResult<Option<u64>> {
    let channel = channel(name);
    HASH.release(redis, name, owner, pub_sub, &channel).await
}
