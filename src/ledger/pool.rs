//! A bounded number of sessions, the latest used first.
//!
//! The usual pools make a caller wait for the login that it began, even if another session becomes
//! free. Behind a pooler that is full, that login never ends. Here logins run in the background,
//! and a caller takes whichever session is ready first. Reusing the latest one keeps one Postgres
//! process warm, and lets the others be closed when a crowd has gone.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use sqlx::Connection;
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep, timeout},
};

use super::connector::{Access, Connector, Session, Unreachable};

const WAIT_TIMEOUT: Duration = Duration::from_secs(1);
const LOGIN_PAUSE: Duration = Duration::from_millis(250);
/// A session that was used this recently is not tested first.
const FRESH: Duration = Duration::from_millis(100);
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);
/// A new backend is slow at first, so a sale and the sweeper each find a warm one.
const KEPT_OPEN: usize = 2;
/// A read-only session may be on a host that has been replaced, so it is not kept for long.
const READ_ONLY_LIFETIME: Duration = Duration::from_secs(2);

pub struct Pool {
    pub runtime: Handle,
    connector: Arc<Connector>,
    access: Access,
    /// A permit for each session that may still be opened.
    places: Arc<Semaphore>,
    idle: Mutex<Vec<Pooled>>,
    /// A permit for each idle session, so that callers are served in the order of arrival.
    idle_count: Semaphore,
    last_failure: Mutex<Option<Arc<Unreachable>>>,
}

/// A session with its place in the pool. Dropping it closes the one and frees the other.
pub struct Pooled {
    pub session: Session,
    opened: Instant,
    used: Instant,
    _place: OwnedSemaphorePermit,
}

#[derive(Debug, thiserror::Error)]
pub enum NoSession {
    #[error("no connection was ready in time")]
    Late,
    #[error("cannot connect {0}")]
    Unreachable(Arc<Unreachable>),
}

impl Pool {
    pub fn new(connector: Arc<Connector>, access: Access, size: usize) -> Arc<Self> {
        let pool = Arc::new(Self {
            runtime: Handle::current(),
            connector,
            access,
            places: Semaphore::new(size).into(),
            idle: Mutex::default(),
            idle_count: Semaphore::new(0),
            last_failure: Mutex::default(),
        });
        let weak = Arc::downgrade(&pool);
        tokio::spawn(async move {
            while let Some(pool) = weak.upgrade() {
                pool.close_idle(IDLE_TIMEOUT, KEPT_OPEN);
                drop(pool);
                sleep(IDLE_TIMEOUT / 3).await;
            }
        });
        pool
    }

    pub async fn take(self: &Arc<Self>) -> Result<Pooled, NoSession> {
        let find = async {
            loop {
                let mut pooled = self.next_idle().await;
                if self.is_usable(&mut pooled).await {
                    return pooled;
                }
            }
        };
        timeout(WAIT_TIMEOUT, find).await.map_err(|_| {
            self.close_all_idle();
            let failure = self.last_failure.lock().unwrap().clone();
            failure.map_or(NoSession::Late, NoSession::Unreachable)
        })
    }

    pub fn put_back(&self, mut pooled: Pooled) {
        pooled.used = Instant::now();
        self.idle.lock().unwrap().push(pooled);
        self.idle_count.add_permits(1);
    }

    /// When one session has gone silent, the others probably have too. Each would cost a caller
    /// its whole wait to find that out.
    pub fn close_all_idle(&self) {
        self.close_idle(Duration::ZERO, 0);
    }

    fn close_idle(&self, unused_for: Duration, keep: usize) {
        let mut idle = self.idle.lock().unwrap();
        let old = idle.iter().filter(|it| it.used.elapsed() >= unused_for);
        let old = old.count().min(idle.len().saturating_sub(keep));
        idle.drain(..self.idle_count.forget_permits(old));
    }

    async fn next_idle(self: &Arc<Self>) -> Pooled {
        let mut waiting = std::pin::pin!(self.idle_count.acquire());
        let permit = loop {
            tokio::select! {
                biased;
                permit = &mut waiting => break permit,
                () = async { self.open_one_more(); sleep(LOGIN_PAUSE).await } => {}
            }
        };
        permit.expect("it is never closed").forget();
        let latest = self.idle.lock().unwrap().pop();
        latest.expect("there is a session for each permit")
    }

    fn open_one_more(self: &Arc<Self>) {
        let Ok(place) = self.places.clone().try_acquire_owned() else {
            return;
        };
        let pool = self.clone();
        self.runtime.spawn(async move {
            match pool.connector.connect(pool.access).await {
                Ok(session) => {
                    *pool.last_failure.lock().unwrap() = None;
                    pool.put_back(Pooled {
                        session,
                        opened: Instant::now(),
                        used: Instant::now(),
                        _place: place,
                    });
                }
                Err(failure) => {
                    *pool.last_failure.lock().unwrap() = Some(failure.into());
                    // The place stays taken meanwhile, so a crowd cannot flood Postgres with logins.
                    sleep(LOGIN_PAUSE).await;
                }
            }
        });
    }

    async fn is_usable(&self, pooled: &mut Pooled) -> bool {
        let session = &mut pooled.session;
        self.connector.is_current(session)
            && !(session.is_read_only && pooled.opened.elapsed() > READ_ONLY_LIFETIME)
            && (pooled.used.elapsed() < FRESH || session.connection.ping().await.is_ok())
    }
}
