//! What can go wrong with a lock.

use std::time::Duration;

use redis::RedisError;

/// The pause after a transient error, before the command is sent again.
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Why a call on a lock failed. A lock that is merely taken is not an error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The name is empty.
    #[error("the name is empty")]
    EmptyName,
    /// The name is longer than 1,024 bytes.
    #[error("the name has {bytes} bytes, and may have 1024")]
    NameTooLong {
        /// Its length.
        bytes: usize,
    },
    /// On a cluster, the name has braces that do not form a hash tag.
    #[error("on a cluster, braces in a lock's name must enclose some text, unlike in {name:?}")]
    StrayBrace {
        /// The name.
        name: String,
    },
    /// A lease or a job's period is shorter than 10 ms or longer than 366 days.
    #[error("the {what} must be from 10 ms to 366 days, not {given:?}")]
    OutOfRange {
        /// `"lease"` or `"period"`.
        what: &'static str,
        /// What was asked for.
        given: Duration,
    },
    /// The lease ran out, or the lock was taken away. Somebody else may have held it since.
    #[error("the lock {name:?} was lost: its lease ran out, or it was removed")]
    Lost {
        /// The lock's name.
        name: String,
    },
    /// Too few replicas had the lock in time, so it was given back.
    #[error("{acknowledged} of {wanted} replicas acknowledged the lock")]
    NotReplicated {
        /// How many replicas answered.
        acknowledged: u32,
        /// How many were asked for.
        wanted: u32,
    },
    /// Redis could not be reached, or refused a command.
    #[error("Redis: {0}")]
    Redis(RedisError),
}

impl Error {
    /// Whether Redis was out of reach, or answered only after the lease was over.
    pub(super) fn is_transient(&self) -> bool {
        match self {
            Self::Redis(error) => crate::connection::is_transient(error),
            other => matches!(other, Self::Lost { .. }),
        }
    }
}

impl From<RedisError> for Error {
    fn from(error: RedisError) -> Self {
        Self::Redis(error)
    }
}
