//! One lock's key in Redis, and all that depends on which Java library's format it has.

use std::{sync::Arc, time::Duration};

use redis::RedisResult;

use super::{
    name,
    scripts::{self, Attempt, Scripts},
};
use crate::connection::{Connection, PubSub, Subscription};

/// Waiters and holders ask Redis this often, for the changes that publish nothing.
pub(super) const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// Spring's default mode publishes no release, and its own waiters look every 100 ms. We look less
/// often, which leaves Spring a fair share: our processes are quicker to fill a gap.
const LOOK_AGAIN_FOR_SPRING: Duration = Duration::from_millis(300);
/// What `release.lua` publishes. Redisson publishes `0`, and reads this as the same number.
const OUR_MESSAGE: &str = "00";

/// Whose way of storing a lock and announcing its release is followed.
#[derive(Debug, Clone)]
pub(super) enum Format {
    Redisson,
    Spring { registry_key: Arc<str> },
}

#[derive(Debug, Clone)]
pub(super) struct Key {
    pub redis: Connection,
    pub name: Arc<str>,
    format: Format,
}

impl Key {
    pub fn new(redis: &Connection, format: &Format, name: &str) -> Self {
        let name = match format {
            Format::Redisson => name.into(),
            Format::Spring { registry_key } => format!("{registry_key}:{name}").into(),
        };
        let (redis, format) = (redis.clone(), format.clone());
        Self {
            redis,
            name,
            format,
        }
    }

    pub async fn try_acquire(
        &self,
        owner: &str,
        lease: Duration,
        fenced: bool,
    ) -> RedisResult<Attempt> {
        let (redis, name) = (&mut self.redis.clone(), &self.name);
        let token_key = fenced.then(|| name::token_key(name));
        (self
            .scripts()
            .try_acquire(redis, name, token_key, owner, lease))
        .await
    }

    pub async fn renew(&self, owner: &str, lease: Duration) -> RedisResult<bool> {
        let redis = &mut self.redis.clone();
        self.scripts().renew(redis, &self.name, owner, lease).await
    }

    pub async fn release(&self, owner: &str) -> RedisResult<Option<u64>> {
        let (redis, name) = (&mut self.redis.clone(), &self.name);
        let (pub_sub, channel) = self.channel();
        (self
            .scripts()
            .release(redis, name, owner, pub_sub, &channel))
        .await
    }

    pub fn subscription(&self) -> Subscription {
        let (pub_sub, channel) = self.channel();
        Subscription::new(&self.redis, pub_sub, &channel, self.message())
    }

    pub fn scripts(&self) -> &'static Scripts {
        match self.format {
            Format::Redisson => &scripts::HASH,
            Format::Spring { .. } => &scripts::STRING,
        }
    }

    /// Where a release is announced.
    pub fn channel(&self) -> (PubSub, String) {
        match &self.format {
            Format::Redisson => (self.redis.pub_sub(), name::channel(&self.name)),
            // Spring uses the plain commands on a cluster too.
            Format::Spring { registry_key } => {
                let channel = format!("{registry_key}-channel:{}", self.name);
                (PubSub::Plain, channel)
            }
        }
    }

    /// What we announce there.
    pub fn message(&self) -> &str {
        match self.format {
            Format::Redisson => OUR_MESSAGE,
            Format::Spring { .. } => &self.name,
        }
    }

    /// Whether we can hear that another library uses this lock. Spring's messages are the same
    /// as ours, if it sends any.
    pub fn reveals_other_libraries(&self) -> bool {
        matches!(self.format, Format::Redisson)
    }

    /// How long a waiter goes without a message before it tries again.
    pub fn look_again(&self) -> Duration {
        match self.format {
            Format::Redisson => LOOK_AGAIN,
            Format::Spring { .. } => LOOK_AGAIN_FOR_SPRING,
        }
    }
}
