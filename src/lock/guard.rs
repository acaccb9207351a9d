//! Proof of holding a lock.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use redis::{FromRedisValue, RedisResult, ScriptInvocation};

use super::{
    acquisition::{Acquisition, Front},
    error::Error,
    lease,
    ownership::Ownership,
    watchdog,
};

/// A held lock. Dropping it hands the lock to the next waiter in this process, or releases it in
/// the background. Before a program exits, call [`release`](Self::release) instead.
#[must_use = "the lock is released as soon as the guard is dropped"]
pub struct Guard(Arc<Entry>);

/// One holder's use of an acquisition, shared by its guard and that guard's re-entries.
struct Entry {
    ownership: Arc<Ownership>,
    token: Option<u64>,
    acquisition: Option<Acquisition>,
    /// A hand-over passes on the owner id and the lease. This counts the reasons not to.
    objections: AtomicUsize,
}

impl Guard {
    pub(super) fn new(mut acquisition: Acquisition, front: Front) -> Self {
        acquisition.enter(front);
        Self(Arc::new(Entry {
            ownership: acquisition.ownership.clone(),
            token: acquisition.token,
            acquisition: Some(acquisition),
            objections: AtomicUsize::new(0),
        }))
    }

    /// The lock's name, which is its key in Redis.
    pub fn name(&self) -> &str {
        &self.0.ownership.key.name
    }

    /// The holder's id in Redis. A script that checks `HEXISTS name owner` before it writes is
    /// safe even from a holder that was frozen past its lease. For a lock that is
    /// [shared with Spring](super::Locks::for_spring_registry), the check is `GET name`.
    ///
    /// No later holder gets an id that was read here, so the lock is then released in Redis and
    /// not handed over. [`invoke`](Self::invoke) saves those two round trips.
    pub fn owner(&self) -> &str {
        self.0.objections.fetch_add(1, SeqCst);
        &self.0.ownership.owner
    }

    /// Runs a script in the lock's Redis, with the [`owner`](Self::owner) id added as its last
    /// argument for the script to check.
    ///
    /// A script that failed or was cancelled may still run later. The next holder then gets
    /// another id, so that the check refuses it.
    ///
    /// ```no_run
    /// # async fn example(guard: seckill::lock::Guard) -> redis::RedisResult<()> {
    /// let script = redis::Script::new(
    ///     "if redis.call('HEXISTS', KEYS[1], ARGV[2]) == 0 then return 0 end
    ///      redis.call('SET', KEYS[2], ARGV[1])
    ///      return 1",
    /// );
    /// let mut write = script.key(guard.name());
    /// write.key("balance").arg(100);
    /// let written: bool = guard.invoke(write).await?;
    /// # Ok(()) }
    /// ```
    pub async fn invoke<T: FromRedisValue>(
        &self,
        mut script: ScriptInvocation<'_>,
    ) -> RedisResult<T> {
        let mut redis = self.0.ownership.key.redis.clone();
        let reply = script.arg(self.owner()).invoke_async(&mut redis).await?;
        // A cluster's client may have sent it twice, and the first copy may still be on its way.
        if !redis.address().is_cluster() {
            self.0.objections.fetch_sub(1, SeqCst);
        }
        Ok(reply)
    }

    /// For a [fenced](super::Lock::fenced) lock, a number above that of every earlier holder.
    pub fn token(&self) -> Option<u64> {
        self.0.token
    }

    /// How long the lease surely still runs. Zero once the lock is known to be lost.
    pub fn time_left(&self) -> Duration {
        self.0.ownership.time_left()
    }

    /// Completes when the lock is lost: shortly before its lease can have ended, or within about
    /// a second of its removal from Redis.
    ///
    /// ```no_run
    /// # async fn work() {}
    /// # async fn example(guard: seckill::lock::Guard) {
    /// tokio::select! {
    ///     () = work() => {}
    ///     () = guard.lost() => eprintln!("stopped: the lock is gone"),
    /// }
    /// # }
    /// ```
    pub async fn lost(&self) {
        watchdog::run_out(&self.0.ownership).await;
    }

    /// Makes the lease last at least `length` from now, or fails with [`Error::Lost`].
    pub async fn extend(&self, length: Duration) -> Result<(), Error> {
        lease::check("lease", length)?;
        // The next holder asked for the lock's own lease, not for this one.
        self.0.objections.fetch_add(1, SeqCst);
        self.0.ownership.renew(length).await
    }

    /// Enters the lock again. It is held until this guard and the new one are both gone.
    pub fn reenter(&self) -> Self {
        Self(self.0.clone())
    }

    /// Releases the lock in Redis, or fails with [`Error::Lost`] if it was no longer held.
    /// While a [re-entry](Self::reenter) remains, it only checks.
    pub async fn release(self) -> Result<(), Error> {
        let ownership = self.0.ownership.clone();
        if Arc::strong_count(&self.0) > 1 {
            // We stay entered meanwhile, so that another guard's release cannot overtake the check.
            ownership.renew(Duration::ZERO).await?;
        }
        let last = Arc::into_inner(self.0);
        let Some(acquisition) = last.and_then(|mut last| last.acquisition.take()) else {
            return Ok(());
        };
        match acquisition.release().await? {
            true => Ok(()),
            false => Err(ownership.lost()),
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if let Some(acquisition) = self.acquisition.take() {
            acquisition.leave(*self.objections.get_mut() == 0);
        }
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard")
            .field("name", &self.name())
            .field("owner", &self.0.ownership.owner)
            .field("token", &self.token())
            .field("time_left", &self.time_left())
            .finish()
    }
}
