//! The shop's session with ZooKeeper, which is replaced whenever it ends.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use tokio::{sync::watch, time::sleep};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;
use zookeeper_client::{
    Acls, Client, CreateMode, Error, LockOptions, LockPrefix, OwnedLockClient, SessionState,
};

use crate::{
    domain::{Busy, Problem, SaleId},
    logs,
};

/// How long a server may be silent before ZooKeeper frees its locks. With ZooKeeper's usual
/// settings, no session can be shorter.
const SESSION_TIMEOUT: Duration = Duration::from_secs(4);
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

/// A cheap handle.
#[derive(Clone)]
pub struct ZooKeeper {
    session: watch::Receiver<Client>,
    _renewal: Arc<AbortOnDropHandle<()>>,
}

/// A sale's lock: the first of the sale's nodes in ZooKeeper. Dropping it deletes the node.
pub struct Held(OwnedLockClient);

impl ZooKeeper {
    /// `servers` is `HOST:PORT,HOST:PORT`, optionally followed by a path to stay under.
    pub async fn connect(servers: &str) -> anyhow::Result<Self> {
        let first = open_session(servers).await;
        let first = first.with_context(|| format!("cannot connect to ZooKeeper at {servers}"))?;
        let has_root = first.check_stat("/").await?.is_some();
        ensure!(has_root, "ZooKeeper has no node {}", first.path());
        let (sessions, session) = watch::channel(first);
        let renewal = tokio::spawn(replace_ended_sessions(servers.to_owned(), sessions));
        Ok(Self {
            session,
            _renewal: Arc::new(AbortOnDropHandle::new(renewal)),
        })
    }

    /// Adds a node under `/seckill/SALE`, and waits until all earlier ones are gone.
    pub async fn lock(&self, sale: &SaleId) -> Result<Held, Problem> {
        let session = self.session.borrow().clone();
        if session.state() != SessionState::SyncConnected {
            return Err(Problem::Busy(Busy::ZooKeeper));
        }
        // ZooKeeper removes a container once it is empty, so a finished sale leaves nothing.
        let folders = CreateMode::Container.with_acls(Acls::anyone_all());
        let options = LockOptions::new(Acls::anyone_all()).with_ancestor_options(folders)?;
        // Not the client's `new_curator`, which leaves its node behind if it is cancelled while it
        // creates one. That would block the sale for as long as the session lasts.
        let prefix = format!("/seckill/{sale}/{}-lock-", Uuid::new_v4());
        let prefix = LockPrefix::new_custom(prefix, "lock-")?;
        Ok(Held(session.lock(prefix, b"", options).await?.into_owned()))
    }
}

impl Held {
    /// No other holder has this id, not even after ZooKeeper has lost its data.
    pub fn id(&self) -> &str {
        self.0.lock_path()
    }

    /// For this long after a [`confirm`](Self::confirm), the session cannot run out. The other half
    /// of its time-out is a margin, because the leader of an ensemble hears of a request late.
    pub fn safe_time(&self) -> Duration {
        self.0.client().session_timeout() / 2
    }

    /// Fails unless the session is alive and still has the lock.
    pub async fn confirm(&self) -> Result<(), Problem> {
        let node = self.0.client().check_stat(self.id()).await?;
        node.map(drop).ok_or(Problem::Busy(Busy::LockTaken))
    }
}

async fn open_session(servers: &str) -> Result<Client, Error> {
    let connector = Client::connector().with_session_timeout(SESSION_TIMEOUT);
    connector.with_fail_eagerly().connect(servers).await
}

/// The client reconnects by itself while its session lasts, but never starts another.
async fn replace_ended_sessions(servers: String, sessions: watch::Sender<Client>) {
    loop {
        let mut states = sessions.borrow().state_watcher();
        while !states.peek_state().is_terminated() {
            states.changed().await;
        }
        tracing::warn!(servers, "the session with ZooKeeper has ended");
        loop {
            match open_session(&servers).await {
                Ok(session) => break drop(sessions.send_replace(session)),
                Err(_) => sleep(RECONNECT_PAUSE).await,
            }
        }
        tracing::info!(servers, "began a new session with ZooKeeper");
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        logs::store_failed("ZooKeeper", &error);
        Self::Busy(Busy::ZooKeeper)
    }
}
