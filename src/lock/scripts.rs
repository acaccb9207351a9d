//! The Lua scripts that take, renew and release a lock, for each of the two ways to store one.

use std::{sync::LazyLock, time::Duration};

use redis::{RedisResult, Script, aio::ConnectionLike};

use super::lease::MAX_LEASE;
use crate::connection::PubSub;

macro_rules! scripts_in {
    ($folder:literal) => {
        LazyLock::new(|| Scripts {
            acquire: Script::new(include_str!(concat!($folder, "acquire.lua"))),
            renew: Script::new(include_str!(concat!($folder, "renew.lua"))),
            release: Script::new(include_str!(concat!($folder, "release.lua"))),
            touch: include_str!(concat!($folder, "touch.lua")),
        })
    };
}
/// For a hash with one field, as Redisson stores a lock.
pub(super) static HASH: LazyLock<Scripts> = scripts_in!("../../lua/lock/");
/// For a plain string, as Spring Integration stores a lock.
pub(super) static STRING: LazyLock<Scripts> = scripts_in!("../../lua/lock/spring/");

pub(super) struct Scripts {
    acquire: Script,
    renew: Script,
    release: Script,
    /// As text, because it is sent in a pipeline, which cannot load a missing script.
    pub touch: &'static str,
}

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

impl Scripts {
    pub async fn try_acquire(
        &self,
        redis: &mut impl ConnectionLike,
        name: &str,
        token_key: Option<String>,
        owner: &str,
        lease: Duration,
    ) -> RedisResult<Attempt> {
        let mut script = self.acquire.key(name);
        script.key(token_key).arg(owner).arg(millis(lease));
        let (acquired, number): (bool, i64) = script.invoke_async(redis).await?;
        let number = u64::try_from(number).ok();
        Ok(match acquired {
            true => Attempt::Acquired {
                token: number.filter(|&token| token > 0),
            },
            false => Attempt::Held {
                time_left: number.map(Duration::from_millis),
            },
        })
    }

    pub async fn renew(
        &self,
        redis: &mut impl ConnectionLike,
        name: &str,
        owner: &str,
        lease: Duration,
    ) -> RedisResult<bool> {
        let mut script = self.renew.key(name);
        script.arg(owner).arg(millis(lease));
        script.invoke_async(redis).await
    }

    pub async fn release(
        &self,
        redis: &mut impl ConnectionLike,
        name: &str,
        owner: &str,
        pub_sub: PubSub,
        channel: &str,
    ) -> RedisResult<Option<u64>> {
        let mut script = self.release.key(name);
        script.arg(owner).arg(pub_sub.publish()).arg(channel);
        script.invoke_async(redis).await
    }
}

/// Capped, because a `PEXPIRE` that overflows would leave a lock that never expires.
fn millis(lease: Duration) -> u64 {
    lease.min(MAX_LEASE).as_millis() as u64
}
