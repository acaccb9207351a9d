//! Runs one statement, and says what a failure means for its outcome.

use std::{sync::Arc, time::Duration};

use sqlx::{
    AssertSqlSafe, FromRow, PgConnection, Postgres, RawSql,
    postgres::{PgArguments, PgDatabaseError, PgRow, PgSeverity},
    raw_sql,
};
use tokio::time::{Instant, timeout_at};

use super::{
    Ledger,
    connector::USUAL_LIMIT,
    pool::{NoSession, Pool},
    running::Running,
    warnings,
};
use crate::{
    domain::{Busy, Problem},
    logs,
};

/// We wait this much longer than Postgres does, because its own time-out has a known outcome.
const MARGIN: Duration = Duration::from_secs(1);
pub const QUERY_TIMEOUT: Duration = USUAL_LIMIT.saturating_add(MARGIN);

// Codes from Postgres's table of errors.
const CONNECTION_EXCEPTION: &str = "08";
const READ_ONLY_SQL_TRANSACTION: &str = "25006";
const LOCK_NOT_AVAILABLE: &str = "55P03";

pub type Query<'q, T> = sqlx::query::QueryAs<'q, Postgres, T, PgArguments>;

pub trait Row: for<'r> FromRow<'r, PgRow> + Send + Unpin {}

impl<T: for<'r> FromRow<'r, PgRow> + Send + Unpin> Row for T {}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    NotSent(#[from] NoSession),
    #[error(transparent)]
    Failed(#[from] sqlx::Error),
    #[error("no answer in time")]
    Unanswered,
    #[error("Postgres warned of the commit: {0}")]
    Warned(String),
}

impl Ledger {
    /// Runs a query that changes nothing. Any failure is `Busy`.
    pub(crate) async fn read<T: Row>(&self, query: Query<'_, T>) -> Result<Vec<T>, Problem> {
        self.read_within(USUAL_LIMIT, query).await
    }

    pub(super) async fn read_within<T: Row>(
        &self,
        limit: Duration,
        query: Query<'_, T>,
    ) -> Result<Vec<T>, Problem> {
        let rows = self.run(&self.reading, limit, query).await;
        rows.map_err(|failure| failure.logged().unwrap_or(Problem::Busy(Busy::Postgres)))
    }

    /// Runs and commits a statement. A failure is `Busy` only if it certainly changed nothing.
    pub(crate) async fn write<T: Row>(&self, query: Query<'_, T>) -> Result<Vec<T>, Problem> {
        self.write_within(USUAL_LIMIT, query).await
    }

    pub(super) async fn write_within<T: Row>(
        &self,
        limit: Duration,
        query: Query<'_, T>,
    ) -> Result<Vec<T>, Problem> {
        let rows = self.run(&self.writing, limit, query).await;
        rows.map_err(|failure| failure.logged().unwrap_or(Problem::OutcomeUnknown))
    }

    async fn run<T: Row>(
        &self,
        pool: &Arc<Pool>,
        limit: Duration,
        query: Query<'_, T>,
    ) -> Result<Vec<T>, Failure> {
        let in_transaction = self.schema.is_some() || limit != USUAL_LIMIT;
        let mut running = Running {
            pooled: Some(pool.take().await?),
            deadline: Instant::now() + limit + MARGIN,
            in_transaction,
            ledger: self,
            pool,
        };
        let (deadline, session) = (running.deadline, running.pooled.as_mut());
        let connection = &mut session.expect("it was just taken").session.connection;
        let fetching = warnings::listen(async {
            match in_transaction {
                true => self.fetch_in_transaction(connection, limit, query).await,
                false => query.fetch_all(connection).await,
            }
        });
        let Ok((result, warning)) = timeout_at(deadline, fetching).await else {
            pool.close_all_idle();
            return Err(Failure::Unanswered);
        };

        match result.as_ref().map_err(rolled_back) {
            // A session that began in a read-only spell stays so, and its host may be replaced.
            Err(Some(READ_ONLY_SQL_TRANSACTION)) => running.pooled = None,
            Ok(_) | Err(Some(_)) => {
                pool.put_back(running.pooled.take().expect("it is still there"))
            }
            Err(None) => running.deadline = Instant::now(),
        }
        match (result?, warning) {
            (_, Some(warning)) => Err(Failure::Warned(warning)),
            (rows, None) => Ok(rows),
        }
    }

    /// A statement that needs settings of its own gets them in a transaction. Nothing that happens
    /// to the session, or that a pooler does, can then separate it from them.
    async fn fetch_in_transaction<T: Row>(
        &self,
        connection: &mut PgConnection,
        limit: Duration,
        query: Query<'_, T>,
    ) -> sqlx::Result<Vec<T>> {
        let rows = match self.begin_sql(limit).execute(&mut *connection).await {
            Ok(_) => query.fetch_all(&mut *connection).await,
            failed => failed.map(|_| Vec::new()),
        };
        // After an error, this rolls back.
        raw_sql("commit").execute(connection).await?;
        rows
    }

    pub(super) fn begin_sql(&self, limit: Duration) -> RawSql {
        raw_sql(AssertSqlSafe(format!(
            "begin; set local statement_timeout = {}; {}",
            limit.as_millis(),
            self.schema.map(scratch_settings).unwrap_or_default()
        )))
    }
}

/// Confines a transaction to a schema whose rows are not worth waiting for the disk.
pub fn scratch_settings(schema: &str) -> String {
    format!("set local search_path = {schema}; set local synchronous_commit = off")
}

impl Failure {
    /// Logs the cause. Returns the problem if the statement certainly changed nothing.
    fn logged(self) -> Option<Problem> {
        logs::store_failed("Postgres", &self);
        let reason = match &self {
            Self::NotSent(_) => Busy::Postgres,
            Self::Failed(error) => match rolled_back(error)? {
                LOCK_NOT_AVAILABLE => Busy::SaleLocked,
                _ => Busy::Postgres,
            },
            Self::Unanswered | Self::Warned(_) => return None,
        };
        Some(Problem::Busy(reason))
    }
}

/// The error's code, if Postgres rolled the statement back. A broken connection, a pooler's report
/// of one, or a `FATAL` from a Postgres that is stopping may all come after the commit.
fn rolled_back(error: &sqlx::Error) -> Option<&str> {
    let error = error.as_database_error()?;
    let error = error.try_downcast_ref::<PgDatabaseError>()?;
    (error.severity() == PgSeverity::Error && !error.code().starts_with(CONNECTION_EXCEPTION))
        .then(|| error.code())
}
