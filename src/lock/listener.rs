//! Hears other processes release the lock, and lets those who waited go first.

use std::time::Duration;

use redis::RedisResult;
use tokio::time::{Instant, timeout};

use super::{head_start::HeadStart, name::channel};
use crate::connection::{Connection, Subscription, is_passing};

/// An uncontended lock never subscribes.
#[derive(Default)]
pub(super) struct Listener {
    subscription: Option<Subscription>,
    /// Others are ahead of us until we have heard this many releases.
    our_turn_at: u64,
    head_start: HeadStart,
}

impl Listener {
    pub fn start(&mut self, redis: &Connection, name: &str) {
        if !self.is_started() {
            self.subscription = Some(Subscription::new(redis, &channel(name)));
        }
    }

    pub fn is_started(&self) -> bool {
        self.subscription.is_some()
    }

    pub fn releases_heard(&self) -> u64 {
        self.subscription.as_ref().map_or(0, Subscription::messages)
    }

    /// Call before each try: any release after this wakes [`Self::wait`].
    pub async fn prepare(&mut self) -> RedisResult<()> {
        let Some(subscription) = &mut self.subscription else {
            return Ok(());
        };
        match subscription.renew().await {
            Err(error) if !is_passing(&error) => {
                tracing::warn!(%error, "cannot listen for a lock's release; looking once a second");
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
    /// another's. Letting one release pass for each of them makes processes take turns.
    pub fn step_back(&mut self, heard_before: u64, woken: u64, keep_listening: bool) -> bool {
        if heard_before < self.our_turn_at {
            self.head_start.was_missed();
        }
        let others = woken.saturating_sub(self.is_started().into());
        if !keep_listening {
            // Else others would count us as waiting, and leave the lock free for us.
            self.subscription = None;
        }
        self.our_turn_at = match self.is_started() && others > 0 {
            true => heard_before + woken,
            false => others,
        };
        others > 0
    }

    /// Returns when it is our turn, or when those ahead have had their head start.
    pub async fn let_others_go_first(&mut self, redis: &Connection, name: &str) -> RedisResult<()> {
        let head_start = self.head_start.length();
        let (mut heard, mut until) = (self.releases_heard(), Instant::now() + head_start);
        // Not every wake-up is a release, so only the clock ends a head start.
        while heard < self.our_turn_at && Instant::now() < until {
            self.start(redis, name);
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
