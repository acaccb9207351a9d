//! What becomes of a session when we stop waiting for its statement.
//!
//! It keeps its place in the pool until Postgres has finished. Otherwise each new try would add a
//! backend, since closing a socket stops none that is waiting.

use std::{sync::Arc, time::Duration};

use sqlx::{Connection, query_as};
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    Ledger,
    pool::{Pool, Pooled},
};

const PROBE_PAUSE: Duration = Duration::from_millis(250);

/// A session with a statement in flight. Take `pooled` out once the statement has ended.
pub struct Running<'a> {
    pub pooled: Option<Pooled>,
    /// By then the statement's own time limit has ended it, unless it is committing.
    pub deadline: Instant,
    pub in_transaction: bool,
    pub ledger: &'a Ledger,
    pub pool: &'a Arc<Pool>,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let Some(mut pooled) = self.pooled.take() else {
            return;
        };
        let (ledger, pool) = (self.ledger.clone(), self.pool.clone());
        let (deadline, in_transaction) = (self.deadline, self.in_transaction);
        self.pool.runtime.spawn(async move {
            let backend = pooled.session.backend;
            let is_known_to_be_over = async {
                sleep_until(deadline).await;
                // No time limit ends a commit that waits for a synchronous replica.
                while Arc::ptr_eq(&pool, &ledger.writing) && !ledger.has_finished(backend).await {
                    sleep(PROBE_PAUSE).await;
                }
            };
            // A ping is answered after the statement. If the link is broken, we must ask elsewhere.
            let is_idle = tokio::select! {
                Ok(()) = pooled.session.connection.ping() => true,
                () = is_known_to_be_over => false,
            };
            if is_idle && !in_transaction {
                pool.put_back(pooled);
            }
        });
    }
}

impl Ledger {
    /// Whether a backend is known to have ended its statement, or to be gone.
    ///
    /// A backend that got only a part of our request waits for the rest, with its rows locked and
    /// no time limit running. This ends it.
    async fn has_finished(&self, backend: i32) -> bool {
        let still_running = query_as(
            "select case when wait_event = 'ClientRead' and query_start < now() - interval '3 s'
                         then pg_terminate_backend(pid) end
             from pg_stat_activity
             where pid = $1 and pid <> pg_backend_pid() and (state = 'active' or wait_event = 'SyncRep')",
        );
        let elsewhere = Self {
            reading: self.pages.clone(),
            ..self.clone()
        };
        let rows = elsewhere.read::<()>(still_running.bind(backend)).await;
        rows.is_ok_and(|rows| rows.is_empty())
    }
}
