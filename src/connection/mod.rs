//! Single, Sentinel and Cluster Redis behind one type, which reconnects and follows failovers.

mod address;
mod dial;
mod dialer;
mod subscription;

use std::{fmt, io, sync::Arc, time::Duration};

use redis::{
    Cmd, ErrorKind, Pipeline, RedisError, RedisFuture, RedisResult, ServerErrorKind, Value,
    aio::ConnectionLike,
};

pub use address::{Address, AddressError};
use dial::{Event, Link};
use dialer::Dialer;
pub(crate) use subscription::Subscription;

/// The longest that a command takes, reconnecting included.
pub const TIMEOUT: Duration = Duration::from_secs(1);

/// A connection to Redis. Clones are cheap and share one socket for each server.
///
/// Use it like any connection of the `redis` crate. A command that fails or times out may still
/// have run, and on a cluster it may run twice. The next command goes to the current primary.
///
/// ```no_run
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// use seckill::connection::Connection;
///
/// let address = "redis+sentinel://:secret@10.0.0.1,10.0.0.2/shop".parse()?;
/// let mut redis = Connection::open(&address).await?;
/// let visits: u64 = redis::cmd("INCR").arg("visits").query_async(&mut redis).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Connection {
    dialer: Arc<Dialer>,
}

/// Why [`Connection::open`] failed, in one line and without the password.
#[derive(Debug, thiserror::Error)]
#[error("cannot connect to Redis at {address}: {cause}")]
pub struct OpenError {
    address: String,
    /// What the client or the server reported.
    pub cause: RedisError,
}

/// Which family of commands carries messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PubSub {
    /// `PUBLISH` and `SUBSCRIBE`.
    Plain,
    /// `SPUBLISH` and `SSUBSCRIBE`, which stay within one shard of a cluster.
    Sharded,
}

impl PubSub {
    pub(crate) fn publish(self) -> &'static str {
        match self {
            Self::Plain => "PUBLISH",
            Self::Sharded => "SPUBLISH",
        }
    }
}

impl Connection {
    /// Connects and logs in.
    pub async fn open(address: &Address) -> Result<Self, OpenError> {
        let connection = Self::lazy(address);
        match connection.dialer.link().await {
            Ok(_) => Ok(connection),
            Err(cause) => Err(OpenError {
                address: address.to_string(),
                cause,
            }),
        }
    }

    /// A connection that dials at its first command.
    pub(crate) fn lazy(address: &Address) -> Self {
        let dialer = Arc::new(Dialer::new(address.clone()));
        Self { dialer }
    }

    /// The address that this connection was opened with.
    pub fn address(&self) -> &Address {
        &self.dialer.address
    }

    /// How messages travel on this Redis.
    pub fn pub_sub(&self) -> PubSub {
        match self.address().is_cluster() {
            true => PubSub::Sharded,
            false => PubSub::Plain,
        }
    }

    /// Runs one request on the current link, and gives up the link if the outcome speaks against it.
    async fn request<T: Reply, F: Future<Output = RedisResult<T>>>(
        &self,
        send: impl FnOnce(Link) -> F,
    ) -> RedisResult<T> {
        let mut used = None;
        let request = async {
            let (number, link) = self.dialer.link().await?;
            used = Some(number);
            send(link).await
        };
        let outcome = within(TIMEOUT, request).await;
        let verdict = match (&outcome, self.address().is_cluster()) {
            // One shard is silent. The link stays in use for the others until a new one is ready.
            (Err(error), true) if error.is_io_error() => Some(Event::Doubtful),
            (Err(error), false) if error.is_io_error() || error.is_unrecoverable_error() => {
                Some(Event::Useless)
            }
            (Ok(reply), false) if reply.is_from_a_replica() => Some(Event::Useless),
            _ => None,
        };
        if let (Some(number), Some(verdict)) = (used, verdict) {
            self.dialer.report(number, verdict);
        }
        outcome
    }
}

impl ConnectionLike for Connection {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        Box::pin(self.request(move |mut link| async move {
            link.commands().req_packed_command(command).await
        }))
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        Box::pin(self.request(move |mut link| async move {
            let commands = link.commands();
            commands.req_packed_commands(pipeline, offset, count).await
        }))
    }

    fn get_db(&self) -> i64 {
        self.address().database.into()
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Connection({})", self.address())
    }
}

/// Whether the same command may succeed later, after a reconnection or a failover.
pub fn is_transient(error: &RedisError) -> bool {
    use ServerErrorKind::{BusyLoading, MasterDown, ReadOnly};
    error.is_io_error()
        || error.is_cluster_error()
        || matches!(
            error.kind(),
            ErrorKind::ClusterConnectionNotFound
                | ErrorKind::Server(BusyLoading | MasterDown | ReadOnly)
        )
}

/// The same as [`is_transient`].
#[deprecated(note = "use `is_transient`")]
pub fn is_passing(error: &RedisError) -> bool {
    is_transient(error)
}

async fn within<T>(limit: Duration, work: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        let reason = format!("no answer within {limit:?}");
        Err(io::Error::new(io::ErrorKind::TimedOut, reason).into())
    })
}

/// At this level, an error that the server sent is still a value.
trait Reply {
    fn is_from_a_replica(&self) -> bool {
        false
    }
}

impl Reply for () {}

impl Reply for Value {
    fn is_from_a_replica(&self) -> bool {
        matches!(self, Value::ServerError(error) if error.code() == "READONLY")
    }
}

impl Reply for Vec<Value> {
    fn is_from_a_replica(&self) -> bool {
        self.iter().any(Value::is_from_a_replica)
    }
}
