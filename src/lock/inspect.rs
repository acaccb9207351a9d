//! Looking at a lock from outside, and breaking it.

use std::{sync::LazyLock, time::Duration};

use redis::Script;

use super::{Error, Lock};

static INSPECT: LazyLock<Script> =
    LazyLock::new(|| Script::new(include_str!("../../lua/lock/inspect.lua")));
static FORCE_RELEASE: LazyLock<Script> =
    LazyLock::new(|| Script::new(include_str!("../../lua/lock/force_release.lua")));

/// Who held a lock when Redis was asked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Holder {
    /// A [`Guard::owner`](super::Guard::owner), or whatever id another library stored.
    pub owner: String,
    /// What remains of the lease, unless the holder set none.
    pub time_left: Option<Duration>,
}

impl Lock {
    /// Who holds the lock, if anybody does.
    pub async fn inspect(&self) -> Result<Option<Holder>, Error> {
        Ok(self.holder().await?.map(|(owner, millis)| Holder {
            owner: String::from_utf8_lossy(&owner).into_owned(),
            time_left: u64::try_from(millis).ok().map(Duration::from_millis),
        }))
    }

    /// Takes the lock away from its holder and wakes the waiters. `false` if nobody was removed.
    ///
    /// The holder carries on until it notices, about a second later, so this is for operators.
    pub async fn force_release(&self) -> Result<bool, Error> {
        let Some((owner, _)) = self.holder().await? else {
            return Ok(false);
        };
        let (pub_sub, channel) = self.key.channel();
        let mut script = FORCE_RELEASE.key(self.name());
        script.arg(owner).arg(pub_sub.publish());
        script.arg(channel).arg(self.key.message());
        Ok(script.invoke_async(&mut self.key.redis.clone()).await?)
    }

    async fn holder(&self) -> Result<Option<(Vec<u8>, i64)>, Error> {
        let script = INSPECT.key(self.name());
        Ok(script.invoke_async(&mut self.key.redis.clone()).await?)
    }
}
