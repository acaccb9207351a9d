//! How long a lock stays taken when its holder falls silent.

use std::time::Duration;

use tokio::time::Instant;

use super::error::Error;

const MIN_LEASE: Duration = Duration::from_millis(10);
pub(super) const MAX_LEASE: Duration = Duration::from_secs(366 * 24 * 3600);

/// When Redis frees a lock that nobody released.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lease {
    /// This long after the holder's process dies. A watchdog renews it while the guard lives.
    Watchdog(Duration),
    /// This long after it was acquired, unless [`Guard::extend`](super::Guard::extend) is called.
    /// A holder that is handed the lock within its process may find a tenth of it used.
    Fixed(Duration),
}

/// A lease, and what else a caller asked of an acquire.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Terms {
    pub lease: Lease,
    pub fenced: bool,
    pub replicas: u32,
}

impl Default for Lease {
    /// A watchdog lease of 30 seconds.
    fn default() -> Self {
        Self::Watchdog(Duration::from_secs(30))
    }
}

impl Lease {
    pub(super) fn length(self) -> Duration {
        let (Self::Watchdog(length) | Self::Fixed(length)) = self;
        length
    }
}

pub(super) fn check(what: &'static str, given: Duration) -> Result<(), Error> {
    match (MIN_LEASE..=MAX_LEASE).contains(&given) {
        true => Ok(()),
        false => Err(Error::OutOfRange { what, given }),
    }
}

/// Until when a lease surely runs. It counts from before the command was sent, and keeps a margin
/// for clocks that run at different speeds and for timers that fire late.
pub(super) fn surely_until(sent: Instant, length: Duration) -> Instant {
    sent + length.saturating_sub(length / 20 + Duration::from_millis(2))
}
