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
//! so a write that matters should go through [`Guard::invoke`], or carry [`Guard::token`].

// The parts, in the order that an acquire meets them:
//
// - A `Queue` orders this process's tasks for one name. Only the task at its `Front` goes on.
// - That task runs `scripts` on the lock's `Key`. Between tries its `Listener` waits for a release.
// - An `Acquisition` is one win in Redis. It may be handed from holder to holder a few times.
// - Its `Ownership` is the owner id and the lease's end, which the `watchdog` keeps moving.
// - A `Guard` is one holder's use of an acquisition, and is all that the caller sees.
mod acquire;
mod acquisition;
mod error;
mod guard;
mod head_start;
mod inspect;
mod job;
mod key;
mod lease;
mod listener;
mod name;
mod ownership;
mod queue;
mod scripts;
pub mod steps;
mod watchdog;

use std::{fmt, sync::Arc};

use acquisition::QueueState;
pub use error::Error;
pub use guard::Guard;
pub use inspect::Holder;
pub use job::Job;
use key::{Format, Key};
pub use lease::Lease;
use lease::Terms;
use queue::Queues;

use crate::connection::Connection;

/// Where locks come from. Make one for the process and clone it: its tasks then queue among
/// themselves, and only one of them at a time contends in Redis.
#[derive(Clone)]
pub struct Locks(Arc<Shared>);

struct Shared {
    redis: Connection,
    /// `WAIT` stalls every command behind it, so it gets a connection of its own.
    redis_for_waits: Connection,
    format: Format,
    queues: Arc<Queues<QueueState>>,
}

/// A named lock and the terms on which to take it. Making or cloning one sends nothing to Redis.
#[derive(Debug, Clone)]
pub struct Lock {
    locks: Locks,
    key: Key,
    terms: Terms,
}

impl Locks {
    /// Locks in the Redis behind `redis`, which may serve other commands too. Each is the same
    /// lock as Redisson's `getLock` or `getFencedLock` of that name.
    pub fn new(redis: Connection) -> Self {
        Self::in_format(redis, Format::Redisson)
    }

    /// The locks of Spring Integration's `RedisLockRegistry` with this `registryKey`. Each is a
    /// plain string at `registry_key:name`, and is the same lock as Spring's `obtain(name)`.
    pub fn for_spring_registry(redis: Connection, registry_key: &str) -> Self {
        let registry_key = registry_key.into();
        Self::in_format(redis, Format::Spring { registry_key })
    }

    fn in_format(redis: Connection, format: Format) -> Self {
        Self(Arc::new(Shared {
            redis_for_waits: Connection::lazy(redis.address()),
            redis,
            format,
            queues: Arc::default(),
        }))
    }

    /// The lock called `name`.
    pub fn lock(&self, name: &str, lease: Lease) -> Result<Lock, Error> {
        name::check(name)?;
        let key = Key::new(&self.0.redis, &self.0.format, name);
        if self.0.redis.address().is_cluster() {
            name::check_braces(&key.name)?;
        }
        lease::check("lease", lease.length())?;
        Ok(Lock {
            locks: self.clone(),
            key,
            terms: Terms {
                lease,
                fenced: false,
                replicas: 0,
            },
        })
    }

    /// How many locks are held or awaited through this `Locks`. No other name takes up memory.
    pub fn in_use(&self) -> usize {
        self.0.queues.len()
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
        &self.key.name
    }
}

impl fmt::Debug for Locks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Locks({})", self.0.redis.address())
    }
}
