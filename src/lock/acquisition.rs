//! One acquisition in Redis, from before its first command until its release. It may be handed
//! over from one of this process's holders to the next, which saves two round trips each time.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use redis::RedisResult;
use tokio::{
    runtime::Handle,
    task::AbortHandle,
    time::{Instant, sleep},
};

use super::{
    error::Error,
    head_start,
    key::Key,
    lease::{self, Terms},
    listener::Listener,
    ownership::Ownership,
    queue, watchdog,
};

/// The most local holders that share one acquisition.
const MAX_HOLDERS: u64 = 32;
/// Hand-overs go on for this many round trips to Redis. Slower holders would gain little.
const HAND_OVER_ROUND_TRIPS: u32 = 10;
const MIN_HAND_OVER_TIME: Duration = Duration::from_millis(50);
const MAX_HAND_OVER_TIME: Duration = Duration::from_millis(500);

pub(super) type Front = queue::Front<QueueState>;

/// What each task at the front of a queue leaves for the next.
#[derive(Default)]
pub(super) struct QueueState {
    /// The lock, still held in Redis. If every waiter gives up, it is dropped with the queue.
    pub handed_over: Option<Acquisition>,
    pub listener: Listener,
    pub failing_since: Option<Instant>,
}

/// Dropping it releases the lock, so an acquire that is cancelled in mid-flight leaves nothing.
pub(super) struct Acquisition {
    pub ownership: Arc<Ownership>,
    pub token: Option<u64>,
    /// Whether Redis may have this owner's id.
    pub may_be_in_redis: bool,
    terms: Terms,
    hand_over_until: Instant,
    holders: u64,
    /// The holder's place. The watchdog gives it up when the lock is lost, so that the queue
    /// moves on even if the holder is stuck.
    front: Arc<Mutex<Option<Front>>>,
    watchdog: Option<AbortHandle>,
    runtime: Handle,
}

impl Acquisition {
    pub fn new(key: &Key, terms: Terms) -> Self {
        Self {
            ownership: Arc::new(Ownership::new(key, terms.lease)),
            token: None,
            may_be_in_redis: false,
            terms,
            hand_over_until: Instant::now(),
            holders: 0,
            front: Arc::default(),
            watchdog: None,
            runtime: Handle::current(),
        }
    }

    /// Starts the lease that a command sent at `sent` has won.
    pub fn begin(&mut self, sent: Instant) -> Result<(), Error> {
        let lease = self.terms.lease.length();
        let until = lease::surely_until(sent, lease);
        self.ownership.valid_until.send_replace(Some(until));
        self.ownership.check()?;

        let hand_over_time = sent.elapsed() * HAND_OVER_ROUND_TRIPS;
        let hand_over_time = hand_over_time.clamp(MIN_HAND_OVER_TIME, MAX_HAND_OVER_TIME);
        self.hand_over_until = sent + hand_over_time.min(lease / 10);

        let (ownership, front) = (self.ownership.clone(), self.front.clone());
        let watchdog = self.runtime.spawn(async move {
            watchdog::watch(&ownership).await;
            drop(replace(&front, None));
        });
        self.watchdog = Some(watchdog.abort_handle());
        Ok(())
    }

    /// Makes the task at `front` the holder.
    pub fn enter(&mut self, front: Front) {
        self.holders += 1;
        replace(&self.front, Some(front));
        // The watchdog may have ended just before there was a place for it to give up.
        if self.ownership.time_left().is_zero() {
            self.ownership.lose();
            drop(replace(&self.front, None));
        }
    }

    /// Whether a waiter who asked for `terms` may have this acquisition instead of a new one.
    pub fn can_serve(&self, terms: Terms) -> bool {
        self.terms == terms
            && !terms.fenced
            && self.holders < MAX_HOLDERS
            && Instant::now() < self.hand_over_until
            && !self.ownership.time_left().is_zero()
    }

    /// Lets the holder go without waiting for Redis.
    pub fn leave(self, may_hand_over: bool) {
        let Some(mut front) = replace(&self.front, None) else {
            // The lock is lost, and the queue has moved on.
            return;
        };
        let may_hand_over = may_hand_over && self.is_within_fair_share(&front.state.listener);
        if may_hand_over && self.has_taker(&front) {
            front.state.handed_over = Some(self);
            return;
        }
        front.queue.mark_releasing();
        self.runtime.clone().spawn(async move {
            // A task that takes the lock in a loop has queued again by now.
            match may_hand_over && self.has_taker(&front) {
                true => front.state.handed_over = Some(self),
                false => drop(self.release_from(&mut front).await),
            }
        });
    }

    /// Other libraries serve one holder for each acquisition. If we served many, a process of
    /// theirs would get a tiny share. So beside them we only make up for what we have missed.
    fn is_within_fair_share(&self, listener: &Listener) -> bool {
        let is_all_ours =
            self.ownership.key.reveals_other_libraries() && !listener.hears_another_library();
        is_all_ours || self.holders < listener.releases_by_each_other()
    }

    fn has_taker(&self, front: &Front) -> bool {
        front.queue.has_waiters() && self.can_serve(self.terms)
    }

    /// Releases in Redis for the holder, and says whether the lock was still ours.
    pub async fn release(self) -> RedisResult<bool> {
        let Some(mut front) = replace(&self.front, None) else {
            return Ok(self.let_go().await?.is_some());
        };
        front.queue.mark_releasing();
        self.release_from(&mut front).await
    }

    /// Releases in Redis, and puts this process behind the others that were waiting.
    pub async fn release_from(self, front: &mut Front) -> RedisResult<bool> {
        let heard = front.state.listener.releases_heard();
        let woken = self.let_go().await?;
        let (queue, listener) = (front.queue.clone(), &mut front.state.listener);
        let has_waiters = queue.has_waiters();
        if listener.step_back(heard, woken.unwrap_or(0), has_waiters) && !has_waiters {
            // The queue remembers who is ahead, in case this holder comes straight back.
            tokio::spawn(async move {
                sleep(head_start::SHORT).await;
                drop(queue);
            });
        }
        Ok(woken.is_some())
    }

    async fn let_go(mut self) -> RedisResult<Option<u64>> {
        let woken = self.ownership.key.release(&self.ownership.owner).await?;
        self.may_be_in_redis = false;
        Ok(woken)
    }
}

impl Drop for Acquisition {
    fn drop(&mut self) {
        self.watchdog.iter().for_each(AbortHandle::abort);
        if self.may_be_in_redis {
            let release = self.ownership.clone().release_patiently();
            self.runtime.spawn(release);
        }
    }
}

fn replace(place: &Mutex<Option<Front>>, front: Option<Front>) -> Option<Front> {
    std::mem::replace(&mut place.lock().expect("no panic under this mutex"), front)
}
