//! Who owns a hold and until when: what its guard and its watchdog share.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use redis::RedisResult;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use uuid::Uuid;

use super::{Error, Lock, RETRY_PAUSE, lease, line::Turn, steps};
use crate::connection::is_passing;

pub(super) struct Tenure {
    pub lock: Lock,
    pub owner: String,
    /// `None` once the lock is lost, which is final.
    pub valid_until: watch::Sender<Option<Instant>>,
    /// Kept here so that losing the lock moves the line on, even if the holder is stuck.
    turn: Mutex<Option<Turn>>,
}

impl Tenure {
    pub fn new(lock: &Lock) -> Self {
        Self {
            lock: lock.clone(),
            owner: Uuid::new_v4().to_string(),
            valid_until: watch::Sender::new(None),
            turn: Mutex::new(None),
        }
    }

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

    pub async fn release(&self) -> RedisResult<Option<u64>> {
        let mut redis = self.lock.redis();
        let pub_sub = redis.pub_sub();
        steps::release(&mut redis, self.lock.name(), &self.owner, pub_sub).await
    }

    /// Keeps trying through an outage, until the lease has done the job or a minute has passed.
    pub async fn release_patiently(self: Arc<Self>) {
        let lease = self.lock.terms.lease.length();
        let give_up = Instant::now() + lease.min(Duration::from_secs(60));
        let mut pause = RETRY_PAUSE;
        while let Err(error) = self.release().await {
            if !is_passing(&error) || Instant::now() > give_up {
                return tracing::warn!(lock = self.lock.name(), %error, "left a lock to expire");
            }
            sleep(pause).await;
            pause += pause / 2;
        }
    }

    pub fn turn(&self) -> MutexGuard<'_, Option<Turn>> {
        self.turn.lock().expect("no panic under this mutex")
    }
}
