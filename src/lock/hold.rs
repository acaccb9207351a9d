//! One acquisition in Redis, from before its first command until its release.

use std::{sync::Arc, time::Duration};

use redis::RedisResult;
use tokio::{
    runtime::Handle,
    task::AbortHandle,
    time::{Instant, sleep},
};

use super::{Error, Lock, head_start, lease, line::Turn, tenure::Tenure, watchdog};

/// The most local holders that share one acquisition.
const MAX_TURNS: u32 = 32;
/// No hand-over comes later than this after the acquisition. Slower holders would gain nothing.
const HAND_OVER_WINDOW: Duration = Duration::from_millis(50);

/// Dropping it releases the lock, so an acquire that is cancelled in mid-flight leaves nothing.
pub(super) struct Hold {
    pub tenure: Arc<Tenure>,
    pub token: Option<u64>,
    /// Whether Redis may have this owner's field.
    pub may_be_in_redis: bool,
    since: Instant,
    turns: u32,
    watchdog: Option<AbortHandle>,
    runtime: Handle,
}

impl Hold {
    pub fn new(lock: &Lock) -> Self {
        Self {
            tenure: Arc::new(Tenure::new(lock)),
            token: None,
            may_be_in_redis: false,
            since: Instant::now(),
            turns: 0,
            watchdog: None,
            runtime: Handle::current(),
        }
    }

    /// Starts the lease that a command sent at `sent` has won.
    pub fn begin(&mut self, sent: Instant) -> Result<(), Error> {
        let until = lease::surely_until(sent, self.tenure.lock.terms.lease.length());
        self.tenure.valid_until.send_replace(Some(until));
        self.tenure.check()?;
        self.since = sent;
        let watchdog = self.runtime.spawn(watchdog::watch(self.tenure.clone()));
        self.watchdog = Some(watchdog.abort_handle());
        Ok(())
    }

    pub fn start_turn(&mut self, turn: Turn) {
        self.turns += 1;
        *self.tenure.turn() = Some(turn);
        if self.tenure.time_left().is_zero() {
            self.tenure.lose();
        }
    }

    /// Whether a waiter for `lock` may have this hold instead of a new one.
    pub fn can_serve(&self, lock: &Lock) -> bool {
        let terms = self.tenure.lock.terms;
        terms == lock.terms
            && !terms.fenced
            && self.turns < MAX_TURNS
            && self.since.elapsed() < HAND_OVER_WINDOW.min(terms.lease.length() / 10)
            && !self.tenure.time_left().is_zero()
    }

    /// Ends a holder's turn without waiting for Redis.
    pub fn end_turn(self, may_hand_over: bool) {
        let turn = self.tenure.turn().take();
        let Some(turn) = turn else {
            // The lock is lost, and the line has moved on.
            return;
        };
        if may_hand_over && self.has_taker(&turn) {
            return self.hand_over(turn);
        }
        turn.line.mark_releasing();
        self.runtime.clone().spawn(async move {
            let mut turn = turn;
            // A task that takes the lock in a loop has queued again by now.
            match may_hand_over && self.has_taker(&turn) {
                true => self.hand_over(turn),
                false => drop(self.release_from(&mut turn).await),
            }
        });
    }

    fn has_taker(&self, turn: &Turn) -> bool {
        turn.line.has_waiters() && self.can_serve(&self.tenure.lock)
    }

    fn hand_over(self, mut turn: Turn) {
        turn.front.handed_over = Some(self);
    }

    /// Ends a holder's turn in Redis, and says whether the lock was still ours.
    pub async fn release(self) -> RedisResult<bool> {
        let turn = self.tenure.turn().take();
        let Some(mut turn) = turn else {
            return Ok(self.let_go().await?.is_some());
        };
        turn.line.mark_releasing();
        self.release_from(&mut turn).await
    }

    /// Releases in Redis, and puts this process behind the others that were waiting.
    pub async fn release_from(self, turn: &mut Turn) -> RedisResult<bool> {
        let heard = turn.front.listener.releases_heard();
        let woken = self.let_go().await?;
        let (line, listener) = (turn.line.clone(), &mut turn.front.listener);
        let has_waiters = line.has_waiters();
        if listener.step_back(heard, woken.unwrap_or(0), has_waiters) && !has_waiters {
            // The line remembers who is ahead, in case this holder comes straight back.
            tokio::spawn(async move {
                sleep(head_start::SHORT).await;
                drop(line);
            });
        }
        Ok(woken.is_some())
    }

    async fn let_go(mut self) -> RedisResult<Option<u64>> {
        let woken = self.tenure.release().await?;
        self.may_be_in_redis = false;
        Ok(woken)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.watchdog.iter().for_each(AbortHandle::abort);
        if self.may_be_in_redis {
            self.runtime.spawn(self.tenure.clone().release_patiently());
        }
    }
}
