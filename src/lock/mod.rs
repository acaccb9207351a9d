//! A distributed lock on Redis, stored as Redisson stores its `RLock`. It knows nothing of the shop.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use std::time::Duration;
//! use seckill::{connection::Connection, lock::{Lease, Locks}};
//!
//! let locks = Locks::new(Connection::open(&"redis://localhost".parse()?).await?);
//! let lock = locks.lock("invoice:42", Lease::Watchdog(Duration::from_secs(10)))?;
//!
//! if let Some(guard) = lock.acquire_within(Duration::from_secs(2)).await? {
//!     // One holder at a time gets here, in all processes.
//!     guard.release().await?;
//! }
//! # Ok(()) }
//! ```
//!
//! Every future here is safe to cancel. A lease cannot stop a frozen holder from waking up late,
//! so a write that matters should check [`Guard::owner`] or [`Guard::token`].

// The parts, in the order that an acquire meets them:
//
// - A `Line` queues this process's tasks for one name. The task at its front has the `Turn`.
// - That task runs the `steps` in Redis, and between tries its `Listener` waits for a release.
// - A `Hold` is one acquisition in Redis. It may be handed from turn to turn a few times.
// - Its `Tenure` is the owner id and the lease's end, which the `watchdog` keeps moving.
// - A `Guard` is one turn with a hold, and is all that the caller sees.
mod acquire;
mod error;
mod guard;
mod head_start;
mod hold;
mod inspect;
mod job;
mod lease;
mod line;
mod listener;
mod name;
pub mod steps;
mod tenure;
mod watchdog;

use std::{fmt, sync::Arc, time::Duration};

pub use error::Error;
pub use guard::Guard;
pub use inspect::Holder;
pub use job::Job;
pub use lease::Lease;

use crate::connection::Connection;

/// Waiters and holders ask Redis this often, for the changes that publish nothing.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// The pause before a command that could not reach Redis is sent again.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Where locks come from. Make one for the process and clone it: its tasks then queue among
/// themselves, and only one of them at a time contends in Redis.
#[derive(Clone)]
pub struct Locks(Arc<Shared>);

struct Shared {
    redis: Connection,
    /// `WAIT` stalls every command behind it, so it gets a connection of its own.
    redis_for_waits: Connection,
    lines: Arc<line::Lines>,
}

/// A named lock and the terms on which to take it. Making or cloning one sends nothing to Redis.
#[derive(Debug, Clone)]
pub struct Lock {
    locks: Locks,
    name: Arc<str>,
    terms: Terms,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Terms {
    lease: Lease,
    fenced: bool,
    replicas: u32,
}

impl Locks {
    /// Locks in the Redis behind `redis`, which may serve other commands too.
    pub fn new(redis: Connection) -> Self {
        Self(Arc::new(Shared {
            redis_for_waits: Connection::lazy(redis.address()),
            redis,
            lines: Arc::default(),
        }))
    }

    /// The lock stored at the key `name`.
    pub fn lock(&self, name: &str, lease: Lease) -> Result<Lock, Error> {
        name::check(name)?;
        if self.0.redis.address().is_cluster() {
            name::check_braces(name)?;
        }
        lease::check("lease", lease.length())?;
        Ok(Lock {
            locks: self.clone(),
            name: name.into(),
            terms: Terms {
                lease,
                fenced: false,
                replicas: 0,
            },
        })
    }

    /// How many locks are held or awaited through this `Locks`. No other name takes up memory.
    pub fn in_use(&self) -> usize {
        self.0.lines.len()
    }
}

impl Lock {
    /// Gives every holder a higher [`Guard::token`] than the last. A resource outside Redis can
    /// then refuse a late write by its token. The counter stays in Redis for good.
    #[must_use]
    pub fn fenced(mut self) -> Self {
        self.terms.fenced = true;
        self
    }

    /// Counts an acquire only once this many replicas have it. If they take more than half a
    /// second, the acquire fails with [`Error::NotReplicated`].
    #[must_use]
    pub fn acknowledged_by(mut self, replicas: u32) -> Self {
        self.terms.replicas = replicas;
        self
    }

    /// The lock's name, which is its key in Redis.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn redis(&self) -> Connection {
        self.locks.0.redis.clone()
    }
}

impl fmt::Debug for Locks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Locks({})", self.0.redis.address())
    }
}
