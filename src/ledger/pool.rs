//! Connections to Postgres, and what a failure on one says about a query's outcome.
//!
//! sqlx's own pool takes turns with all its connections and pings each after every use. Reusing the
//! latest one keeps a single Postgres process warm, and saves that round trip.

use std::time::Duration;

use deadpool::managed::{self, Metrics, Object, QueueMode, RecycleError, RecycleResult};
use sqlx::{
    ConnectOptions, Connection, FromRow, PgConnection, Postgres,
    postgres::{PgArguments, PgConnectOptions, PgDatabaseError, PgRow, PgSeverity},
};
use tokio::time::timeout;

use crate::domain::{Busy, Problem};

const SIZE: usize = 8;
const WAIT_TIMEOUT: Duration = Duration::from_secs(1);
pub const LOGIN_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection that was used this recently is not tested first.
const FRESH: Duration = Duration::from_millis(100);

pub const UNAVAILABLE: Problem = Problem::Busy(Busy::Postgres);

pub type Query<'q, T> = sqlx::query::QueryAs<'q, Postgres, T, PgArguments>;

pub trait Row: for<'r> FromRow<'r, PgRow> + Send + Unpin {}

impl<T: for<'r> FromRow<'r, PgRow> + Send + Unpin> Row for T {}

#[derive(Clone)]
pub struct Pool(managed::Pool<Connector>);

impl Pool {
    pub fn new(options: PgConnectOptions) -> Self {
        let pool = managed::Pool::builder(Connector(options))
            .max_size(SIZE)
            .queue_mode(QueueMode::Lifo);
        Self(
            pool.build()
                .expect("a pool without time-outs needs nothing else"),
        )
    }

    /// Fails as `Busy` if the query certainly changed nothing, and else as `OutcomeUnknown`.
    pub async fn run<T: Row>(
        &self,
        query: Query<'_, T>,
        limit: Duration,
    ) -> Result<Vec<T>, Problem> {
        let mut connection = self.connection().await?;
        let problem = match timeout(limit, query.fetch_all(&mut *connection)).await {
            Ok(Ok(rows)) => return Ok(rows),
            Ok(Err(error)) if was_rolled_back(&error) => return Err(logged(&error, UNAVAILABLE)),
            Ok(Err(error)) => logged(&error, Problem::OutcomeUnknown),
            Err(late) => logged(&late, Problem::OutcomeUnknown),
        };
        drop(Object::take(connection));
        Err(problem)
    }

    async fn connection(&self) -> Result<Object<Connector>, Problem> {
        let pool = self.0.clone();
        let mut getting = Box::pin(async move { pool.get().await });
        match timeout(WAIT_TIMEOUT, &mut getting).await {
            Ok(got) => got.map_err(|error| logged(&error, UNAVAILABLE)),
            Err(late) => {
                // Logging in can take a busy server longer than a caller waits. If each attempt
                // were dropped with its caller, the pool would never get a connection.
                tokio::spawn(async { _ = timeout(LOGIN_TIMEOUT - WAIT_TIMEOUT, getting).await });
                Err(logged(&late, UNAVAILABLE))
            }
        }
    }
}

fn logged(error: &dyn std::error::Error, problem: Problem) -> Problem {
    tracing::warn!(%error, "a call to Postgres failed");
    problem
}

/// A broken connection, or a `FATAL` from a Postgres that is stopping, may follow the commit.
fn was_rolled_back(error: &sqlx::Error) -> bool {
    let said = error
        .as_database_error()
        .and_then(|error| error.try_downcast_ref::<PgDatabaseError>());
    said.is_some_and(|error| error.severity() == PgSeverity::Error)
}

struct Connector(PgConnectOptions);

impl managed::Manager for Connector {
    type Type = PgConnection;
    type Error = sqlx::Error;

    async fn create(&self) -> sqlx::Result<PgConnection> {
        self.0.connect().await
    }

    async fn recycle(
        &self,
        connection: &mut PgConnection,
        metrics: &Metrics,
    ) -> RecycleResult<sqlx::Error> {
        if metrics.last_used() > FRESH {
            let answered = timeout(WAIT_TIMEOUT, connection.ping()).await;
            answered.map_err(|_| RecycleError::message("no answer"))??;
        }
        Ok(())
    }
}
