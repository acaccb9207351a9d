//! Under which id a lock is ours, and until when: what its guard and its watchdog share.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use uuid::Uuid;

use super::{
    error::{Error, RETRY_PAUSE},
    key::Key,
    lease::{self, Lease},
};
use crate::connection::is_transient;

/// A release is tried again for this long at most.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Ownership {
    pub key: Key,
    pub lease: Lease,
    pub owner: String,
    /// `None` before the lock is won, and again once it is lost, which is final.
    pub valid_until: watch::Sender<Option<Instant>>,
}

impl Ownership {
    pub fn new(key: &Key, lease: Lease) -> Self {
        Self {
            key: key.clone(),
            lease,
            owner: Uuid::new_v4().to_string(),
            valid_until: watch::Sender::new(None),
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
        let name = self.key.name.to_string();
        Error::Lost { name }
    }

    pub fn lose(&self) {
        self.valid_until.send_replace(None);
    }

    /// Asks Redis whether the lock is still ours, and makes it last at least `length` from now.
    pub async fn renew(&self, length: Duration) -> Result<(), Error> {
        self.check()?;
        let sent = Instant::now();
        if !self.key.renew(&self.owner, length).await? {
            self.lose();
        }
        self.valid_until.send_modify(|until| {
            let running = until.filter(|&until| until > Instant::now());
            *until = running.map(|until| until.max(lease::surely_until(sent, length)));
        });
        self.check()
    }

    /// Keeps trying through an outage, until the lease has done the job or a minute has passed.
    pub async fn release_patiently(self: Arc<Self>) {
        let give_up = Instant::now() + self.lease.length().min(RELEASE_TIMEOUT);
        let mut pause = RETRY_PAUSE;
        while let Err(error) = self.key.release(&self.owner).await {
            if !is_transient(&error) || Instant::now() > give_up {
                return tracing::warn!(lock = &*self.key.name, %error, "left a lock to expire");
            }
            sleep(pause).await;
            pause += pause / 2;
        }
    }
}
