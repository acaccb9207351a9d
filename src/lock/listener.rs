//! Hears other processes release the lock, and lets those who waited go first.

use std::time::Duration;

use redis::RedisResult;
use tokio::time::{Instant, timeout};

use super::{head_start::HeadStart, key::Key};
use crate::connection::{Subscription, is_transient};

/// For this long after its last release, another library counts as a user of the lock.
const OTHER_LIBRARY_TIMEOUT: Duration = Duration::from_secs(1);

/// An uncontended lock never subscribes.
#[derive(Default)]
pub(super) struct Listener {
    subscription: Option<Subscription>,
    /// Others are ahead of us until we have heard this many releases.
    behind_until: u64,
    head_start: HeadStart,
    /// How many releases we had heard, our own included, when we last let go.
    heard_at_release: u64,
    /// How many other processes were waiting then.
    others: u64,
}

impl Listener {
    pub fn start(&mut self, key: &Key) {
        if !self.is_started() {
            self.subscription = Some(key.subscription());
        }
    }

    pub fn is_started(&self) -> bool {
        self.subscription.is_some()
    }

    pub fn releases_heard(&self) -> u64 {
        self.subscription.as_ref().map_or(0, Subscription::messages)
    }

    /// Whether a process with another library, such as Redisson, has had the lock lately.
    pub fn hears_another_library(&self) -> bool {
        let heard = (self.subscription.as_ref()).and_then(Subscription::last_foreign_message);
        heard.is_some_and(|heard| heard.elapsed() < OTHER_LIBRARY_TIMEOUT)
    }

    /// About how often each other process has had the lock since we last did. Redis may count too
    /// few processes, as on a cluster, so we assume two at least.
    pub fn releases_by_each_other(&self) -> u64 {
        self.releases_heard().saturating_sub(self.heard_at_release) / self.others.max(2)
    }

    /// Call before each try: any release after this wakes [`Self::wait`].
    pub async fn prepare(&mut self) -> RedisResult<()> {
        let Some(subscription) = &mut self.subscription else {
            return Ok(());
        };
        match subscription.renew().await {
            Err(error) if !is_transient(&error) => {
                tracing::warn!(%error, "cannot listen for a lock's release; looking now and then instead");
                Ok(())
            }
            outcome => outcome,
        }
    }

    pub async fn wait(&mut self, at_most: Duration) {
        if let Some(subscription) = &mut self.subscription {
            let _ = timeout(at_most, subscription.woken()).await;
        }
    }

    /// Goes to the back after a release that woke `woken` connections, and says whether any was
    /// another's. Letting one release pass for each of them gives processes equal shares.
    pub fn step_back(&mut self, heard_before: u64, woken: u64, keep_listening: bool) -> bool {
        if heard_before < self.behind_until {
            self.head_start.was_missed();
        }
        let others = woken.saturating_sub(self.is_started().into());
        if !keep_listening {
            // Else others would count us as waiting, and leave the lock free for us.
            self.subscription = None;
        }
        self.behind_until = match self.is_started() && others > 0 {
            true => heard_before + woken,
            false => others,
        };
        self.heard_at_release = match self.is_started() {
            true => heard_before + 1,
            false => 0,
        };
        self.others = others;
        others > 0
    }

    /// Returns when nobody is ahead of us, or when those ahead have had their head start.
    pub async fn let_others_go_first(&mut self, key: &Key) -> RedisResult<()> {
        let head_start = self.head_start.length();
        let (mut heard, mut until) = (self.releases_heard(), Instant::now() + head_start);
        // Not every wake-up is a release, so only the clock ends a head start.
        while heard < self.behind_until && Instant::now() < until {
            self.start(key);
            self.prepare().await?;
            if self.releases_heard() == heard {
                self.wait(until - Instant::now()).await;
            }
            if self.releases_heard() > heard {
                (heard, until) = (self.releases_heard(), Instant::now() + head_start);
            }
        }
        Ok(())
    }
}
