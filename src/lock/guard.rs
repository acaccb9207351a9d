//! Proof of holding a lock.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use super::{Error, hold::Hold, lease, line::Turn, tenure::Tenure, watchdog};

/// A held lock. Dropping it hands the lock to the next waiter in this process, or releases it in
/// the background. Before a program exits, call [`release`](Self::release) instead.
#[must_use = "the lock is released as soon as the guard is dropped"]
pub struct Guard(Arc<Entry>);

/// One holder's turn, shared by its guard and that guard's re-entries.
struct Entry {
    tenure: Arc<Tenure>,
    token: Option<u64>,
    hold: Option<Hold>,
    may_hand_over: AtomicBool,
    extended: AtomicBool,
}

impl Guard {
    pub(super) fn new(mut hold: Hold, turn: Turn) -> Self {
        hold.start_turn(turn);
        Self(Arc::new(Entry {
            tenure: hold.tenure.clone(),
            token: hold.token,
            hold: Some(hold),
            may_hand_over: AtomicBool::new(true),
            extended: AtomicBool::new(false),
        }))
    }

    /// The lock's name, which is its key in Redis.
    pub fn name(&self) -> &str {
        self.0.tenure.lock.name()
    }

    /// The holder's field in the lock's hash. A script that checks `HEXISTS name owner` before it
    /// writes is safe even from a holder that was frozen past its lease.
    pub fn owner(&self) -> &str {
        &self.0.tenure.owner
    }

    /// For a [fenced](super::Lock::fenced) lock, a number above that of every earlier holder.
    pub fn token(&self) -> Option<u64> {
        self.0.token
    }

    /// How long the lease surely still runs. Zero once the lock is known to be lost.
    pub fn time_left(&self) -> Duration {
        self.0.tenure.time_left()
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
        watchdog::run_out(&self.0.tenure).await;
    }

    /// Makes the lease last at least `length` from now, or fails with [`Error::Lost`].
    pub async fn extend(&self, length: Duration) -> Result<(), Error> {
        lease::check("lease", length)?;
        // The next holder asked for the lock's own lease, not for this one.
        self.0.extended.store(true, SeqCst);
        self.0.tenure.renew(length).await
    }

    /// Enters the lock again. It is held until this guard and the new one are both gone.
    pub fn reenter(&self) -> Self {
        Self(self.0.clone())
    }

    /// Says whether dropping this guard may hand the lock, and its [`owner`](Self::owner) id, to a
    /// waiter in this process. It may by default.
    ///
    /// Forbid it before a write that checks the owner id, and allow it again once the reply is in.
    /// Then a write that timed out or was cancelled cannot land in the next holder's turn.
    pub fn allow_hand_over(&self, allowed: bool) {
        self.0.may_hand_over.store(allowed, SeqCst);
    }

    /// Releases the lock in Redis, or fails with [`Error::Lost`] if it was no longer held.
    /// While a [re-entry](Self::reenter) remains, it only checks.
    pub async fn release(self) -> Result<(), Error> {
        let tenure = self.0.tenure.clone();
        if Arc::strong_count(&self.0) > 1 {
            // We stay entered meanwhile, so that another guard's release cannot overtake the check.
            tenure.renew(Duration::ZERO).await?;
        }
        let Some(hold) = Arc::into_inner(self.0).and_then(|mut last| last.hold.take()) else {
            return Ok(());
        };
        match hold.release().await? {
            true => Ok(()),
            false => Err(tenure.lost()),
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if let Some(hold) = self.hold.take() {
            hold.end_turn(*self.may_hand_over.get_mut() && !*self.extended.get_mut());
        }
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard")
            .field("name", &self.name())
            .field("owner", &self.owner())
            .field("token", &self.token())
            .field("time_left", &self.time_left())
            .finish()
    }
}
