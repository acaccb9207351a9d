//! Opens sessions on the host that takes writes, with the settings that our SQL counts on.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use sqlx::{ConnectOptions, PgConnection, Row, raw_sql};
use tokio::time::timeout;

use super::address::{Address, describe};

/// The `statement_timeout` of every session.
pub const USUAL_LIMIT: Duration = Duration::from_millis(2500);

/// Postgres enforces the time limits itself, because closing a socket does not stop a backend that
/// waits for a lock. It also notices a server that has vanished, whose session may have a row locked.
/// These are statements and not startup options, which a pooler may ignore.
const SETTINGS: &str = "set lock_timeout = '2s';
                        set idle_in_transaction_session_timeout = '10s';
                        set default_transaction_isolation = 'read committed';
                        set client_min_messages = warning;
                        set tcp_keepalives_idle = 3;
                        set tcp_keepalives_interval = 1;
                        set tcp_keepalives_count = 3;
                        set tcp_user_timeout = 6000";

pub struct Connector {
    address: Address,
    /// The host that last took writes. We stay with it until it fails, so that two hosts which both
    /// take writes never each get some of the orders.
    primary: AtomicUsize,
}

pub struct Session {
    pub connection: PgConnection,
    /// The process in Postgres that serves it.
    pub backend: i32,
    pub is_read_only: bool,
    host: usize,
}

/// What a session is needed for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Write,
    Read,
}

/// What went wrong at each host.
#[derive(Debug, thiserror::Error)]
#[error("{}", Vec::from_iter(.0.iter().map(|(host, cause)| format!("at {host}: {cause}"))).join("; "))]
pub struct Unreachable(Vec<(String, HostError)>);

#[derive(Debug, thiserror::Error)]
enum HostError {
    #[error("no answer")]
    Silent,
    #[error("the database is read-only")]
    ReadOnly,
    #[error(transparent)]
    Failed(#[from] sqlx::Error),
}

impl Connector {
    pub fn new(address: Address) -> Self {
        let primary = AtomicUsize::new(0);
        Self { address, primary }
    }

    pub async fn connect(&self, access: Access) -> Result<Session, Unreachable> {
        let settings = format!(
            "set statement_timeout = {}; {SETTINGS}",
            USUAL_LIMIT.as_millis()
        );
        self.connect_with(access, &settings).await
    }

    /// Changes no setting. Behind a pooler of the wrong kind, other clients would inherit it.
    pub async fn connect_plainly(&self, access: Access) -> Result<Session, Unreachable> {
        self.connect_with(access, "").await
    }

    /// Whether no other host has taken over since the session began.
    pub fn is_current(&self, session: &Session) -> bool {
        session.host == self.primary.load(Relaxed)
    }

    async fn connect_with(&self, access: Access, settings: &str) -> Result<Session, Unreachable> {
        let (first, hosts) = (self.primary.load(Relaxed), &self.address.hosts);
        let (mut failures, mut read_only) = (Vec::new(), None);
        for host in (first..hosts.len()).chain(0..first) {
            let login = timeout(self.address.connect_timeout, self.log_in(host, settings));
            let cause = match login.await {
                Ok(Ok(session)) if !session.is_read_only => {
                    self.primary.store(host, Relaxed);
                    return Ok(session);
                }
                Ok(Ok(session)) => {
                    // Another host may be a replica that is far behind.
                    read_only = read_only.or((host == first).then_some(session));
                    HostError::ReadOnly
                }
                Ok(Err(error)) => error.into(),
                Err(_) => HostError::Silent,
            };
            failures.push((describe(&hosts[host]), cause));
        }
        let readable = read_only.filter(|_| access == Access::Read);
        readable.ok_or(Unreachable(failures))
    }

    async fn log_in(&self, host: usize, settings: &str) -> sqlx::Result<Session> {
        let mut connection = self.address.hosts[host].connect().await?;
        let sql = format!(
            "{settings}; select pg_backend_pid(), current_setting('transaction_read_only') = 'on'"
        );
        let row = raw_sql(sqlx::AssertSqlSafe(sql));
        let row = row.fetch_all(&mut connection).await?.remove(0);
        Ok(Session {
            connection,
            backend: row.try_get(0)?,
            is_read_only: row.try_get(1)?,
            host,
        })
    }
}
