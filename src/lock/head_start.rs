//! How long a free lock is left to another process that is ahead of us.
//!
//! Too short, and a process that is slow or far from Redis never gets the lock. Too long, and a
//! listener that is frozen, or only watching, leaves it idle. So it is short, until those ahead
//! have kept missing it. Then it is long, until they miss even that.

use std::time::Duration;

use tokio::time::Instant;

pub(super) const SHORT: Duration = Duration::from_millis(2);
const LONG: Duration = Duration::from_millis(25);
const LENGTHEN_AFTER: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) enum HeadStart {
    #[default]
    Short,
    MissedSince(Instant),
    Long,
}

impl HeadStart {
    pub fn length(&self) -> Duration {
        match self {
            Self::Short | Self::MissedSince(_) => SHORT,
            Self::Long => LONG,
        }
    }

    /// Notes that we had the lock before somebody who was ahead of us.
    pub fn was_missed(&mut self) {
        *self = match *self {
            Self::Short => Self::MissedSince(Instant::now()),
            Self::MissedSince(first) if first.elapsed() < LENGTHEN_AFTER => return,
            Self::MissedSince(_) => Self::Long,
            Self::Long => Self::Short,
        };
    }
}
