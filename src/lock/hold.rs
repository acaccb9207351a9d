//! One acquisition in Redis, from before its first command until its release.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use redis::RedisResult;
use tokio::{
    runtime::Handle,
    sync::watch,
    task::AbortHandle,
    time::{Instant, sleep},
};
use uuid::Uuid;

use super::{Error, Lock, lease, line::Turn, listener::HEAD_START, steps, watchdog};
use crate::connection::is_passing;

/// The most local holders that share one acquisition.
const MOST_TURNS: u32 = 32;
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

/// The part of a hold that its guard and its watchdog share.
pub(super) struct Tenure {
    pub lock: Lock,
    pub owner: String,
    /// `None` once the lock is lost, which is final.
    pub valid_until: watch::Sender<Option<Instant>>,
    /// Kept here so that losing the lock moves the line on, even if the holder is stuck.
    turn: Mutex<Option<Turn>>,
}

impl Hold {
    pub fn new(lock: &Lock) -> Self {
        let tenure = Tenure {
            lock: lock.clone(),
            owner: Uuid::new_v4().to_string(),
            valid_until: watch::Sender::new(None),
            turn: Mutex::new(None),
        };
        Self {
            tenure: Arc::new(tenure),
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
            && self.turns < MOST_TURNS
            && self.since.elapsed() < HAND_OVER_WINDOW.min(terms.lease.length() / 10)
            && !self.tenure.time_left().is_zero()
    }

    /// Ends a holder's turn without waiting for Redis.
    pub fn end_turn(self, may_hand_over: bool) {
        let turn = self.tenure.turn().take();
        match turn {
            Some(mut turn)
                if may_hand_over
                    && turn.line.has_waiters()
                    && self.can_serve(&self.tenure.lock) =>
            {
                turn.front.handed_over = Some(self);
            }
            turn => {
                turn.iter().for_each(|turn| turn.line.mark_releasing());
                let runtime = self.runtime.clone();
                runtime.spawn(async move { self.release_in(turn).await });
            }
        }
    }

    /// Ends a holder's turn in Redis, and says whether the lock was still ours.
    pub async fn release(self) -> RedisResult<bool> {
        let turn = self.tenure.turn().take();
        turn.iter().for_each(|turn| turn.line.mark_releasing());
        self.release_in(turn).await
    }

    async fn release_in(self, mut turn: Option<Turn>) -> RedisResult<bool> {
        match &mut turn {
            Some(turn) => self.release_from(turn).await,
            None => Ok(self.let_go().await?.is_some()),
        }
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
                sleep(HEAD_START).await;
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

impl Tenure {
    pub fn time_left(&self) -> Duration {
        let until = *self.valid_until.borrow();
        until.map_or(Duration::ZERO, |until| until - Instant::now())
    }

    pub fn check(&self) -> Result<(), Error> {
        match self.time_left().is_zero() {
            true => Err(self.lost()),
            false => Ok(()),
        }
    }

    pub fn lost(&self) -> Error {
        let name = self.lock.name().to_owned();
        Error::Lost { name }
    }

    pub fn lose(&self) {
        self.valid_until.send_replace(None);
        let turn = self.turn().take();
        drop(turn);
    }

    /// Asks Redis whether the lock is still ours, and makes it last at least `length` from now.
    pub async fn renew(&self, length: Duration) -> Result<(), Error> {
        self.check()?;
        let (sent, mut redis) = (Instant::now(), self.lock.redis());
        if !steps::renew(&mut redis, self.lock.name(), &self.owner, length).await? {
            self.lose();
        }
        self.valid_until.send_modify(|until| {
            let running = until.filter(|&until| until > Instant::now());
            *until = running.map(|until| until.max(lease::surely_until(sent, length)));
        });
        self.check()
    }

    async fn release(&self) -> RedisResult<Option<u64>> {
        let mut redis = self.lock.redis();
        let pub_sub = redis.pub_sub();
        steps::release(&mut redis, self.lock.name(), &self.owner, pub_sub).await
    }

    /// Keeps trying through an outage, until the lease has done the job or a minute has passed.
    async fn release_patiently(self: Arc<Self>) {
        let lease = self.lock.terms.lease.length();
        let give_up = Instant::now() + lease.min(Duration::from_secs(60));
        while let Err(error) = self.release().await {
            if !is_passing(&error) || Instant::now() > give_up {
                return tracing::warn!(lock = self.lock.name(), %error, "left a lock to expire");
            }
            sleep(super::RETRY_PAUSE).await;
        }
    }

    fn turn(&self) -> MutexGuard<'_, Option<Turn>> {
        self.turn.lock().expect("no panic under this mutex")
    }
}
