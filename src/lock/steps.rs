//! The lock's single steps in Redis, on any connection. Each is one script, and safe to run twice.

use std::{sync::LazyLock, time::Duration};

use redis::{RedisResult, Script, aio::ConnectionLike};

use super::name::{channel, token_key};
use crate::connection::PubSub;

/// The script behind [`try_acquire`] and [`try_acquire_fenced`].
pub const ACQUIRE_LUA: &str = include_str!("../../lua/lock/acquire.lua");
/// The script behind [`renew`].
pub const RENEW_LUA: &str = include_str!("../../lua/lock/renew.lua");
/// The script behind [`release`].
pub const RELEASE_LUA: &str = include_str!("../../lua/lock/release.lua");

static ACQUIRE: LazyLock<Script> = LazyLock::new(|| Script::new(ACQUIRE_LUA));
static RENEW: LazyLock<Script> = LazyLock::new(|| Script::new(RENEW_LUA));
static RELEASE: LazyLock<Script> = LazyLock::new(|| Script::new(RELEASE_LUA));

/// What came of one try.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attempt {
    /// The lock is the caller's.
    Acquired {
        /// Higher than that of any earlier holder. Only a fenced lock has one.
        token: Option<u64>,
    },
    /// Somebody else has it.
    Held {
        /// What remains of that holder's lease, unless it has none.
        time_left: Option<Duration>,
    },
}

/// Takes the lock for `owner` if it is free.
pub async fn try_acquire(
    redis: &mut impl ConnectionLike,
    name: &str,
    owner: &str,
    lease: Duration,
) -> RedisResult<Attempt> {
    let mut script = ACQUIRE.key(name);
    script.arg(owner).arg(millis(lease));
    script.invoke_async(redis).await.map(attempt)
}

/// Takes the lock for `owner` if it is free, and draws the next fencing token.
pub async fn try_acquire_fenced(
    redis: &mut impl ConnectionLike,
    name: &str,
    owner: &str,
    lease: Duration,
) -> RedisResult<Attempt> {
    let mut script = ACQUIRE.key(name);
    script.key(token_key(name)).arg(owner).arg(millis(lease));
    script.invoke_async(redis).await.map(attempt)
}

/// Makes the lease last at least `lease` from now. `false` if the lock is no longer `owner`'s.
pub async fn renew(
    redis: &mut impl ConnectionLike,
    name: &str,
    owner: &str,
    lease: Duration,
) -> RedisResult<bool> {
    let mut script = RENEW.key(name);
    script.arg(owner).arg(millis(lease));
    script.invoke_async(redis).await
}

/// Frees the lock and says how many listeners that woke. `None` if it was no longer `owner`'s.
pub async fn release(
    redis: &mut impl ConnectionLike,
    name: &str,
    owner: &str,
    pub_sub: PubSub,
) -> RedisResult<Option<u64>> {
    let mut script = RELEASE.key(name);
    script.arg(owner).arg(publish(pub_sub)).arg(channel(name));
    script.invoke_async(redis).await
}

fn attempt((acquired, number): (bool, i64)) -> Attempt {
    let number = u64::try_from(number).ok();
    match acquired {
        true => Attempt::Acquired {
            token: number.filter(|&token| token > 0),
        },
        false => Attempt::Held {
            time_left: number.map(Duration::from_millis),
        },
    }
}

pub(super) fn publish(pub_sub: PubSub) -> &'static str {
    match pub_sub {
        PubSub::Plain => "PUBLISH",
        PubSub::Sharded => "SPUBLISH",
    }
}

/// Capped, because a `PEXPIRE` that overflows would leave a lock that never expires.
fn millis(lease: Duration) -> u64 {
    lease.min(super::Lease::LONGEST).as_millis() as u64
}
