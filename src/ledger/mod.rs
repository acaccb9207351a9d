//! The shop's SQL. Postgres holds the truth about every sale and order.
//!
//! Each method is one statement, so a server that freezes or dies never keeps a row locked.

mod books;
mod orders;
mod pool;
mod record;
mod sales;
mod stats;
mod storefront;

use std::time::Duration;

use sqlx::{ConnectOptions, PgConnection, postgres::PgConnectOptions};
use tokio::time::timeout;

pub use books::Tally;
pub use orders::Closing;
pub use record::{Allowance, Decision, Entry, Receipt};
pub use stats::{Count, Kind, StatsRow};
pub use storefront::NamedOrder;

use self::pool::{LOGIN_TIMEOUT, Pool, Query, Row, UNAVAILABLE};
use crate::domain::{Missing, Problem, SaleId};

/// Above the `lock_timeout` of the SQL functions, whose failure at least has a known outcome.
const QUERY_TIMEOUT: Duration = Duration::from_millis(2500);

/// A cheap handle.
#[derive(Clone)]
pub struct Ledger {
    /// Apart, so that no amount of browsing keeps a purchase from a connection.
    reading: Pool,
    writing: Pool,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("DATABASE_URL is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE")]
    Address,
    #[error("cannot reach Postgres at {address}: {cause}. Start it, or correct DATABASE_URL")]
    Unreachable { address: String, cause: String },
    #[error("cannot set up the tables in Postgres: {0}")]
    Migration(sqlx::migrate::MigrateError),
}

impl Ledger {
    /// Connects, and brings the tables up to date.
    pub async fn open(url: &str) -> Result<Self, OpenError> {
        let (ledger, mut first) = Self::connect(url).await?;
        sqlx::migrate!()
            .run(&mut first)
            .await
            .map_err(OpenError::Migration)?;
        Ok(ledger)
    }

    /// Connects to tables that a server has already made.
    pub async fn open_existing(url: &str) -> Result<Self, OpenError> {
        Ok(Self::connect(url).await?.0)
    }

    async fn connect(url: &str) -> Result<(Self, PgConnection), OpenError> {
        let url = url.trim();
        let options = url
            .parse::<PgConnectOptions>()
            .ok()
            .filter(|_| url.starts_with("postgres"));
        let options = options
            .ok_or(OpenError::Address)?
            .disable_statement_logging();
        let unreachable = |cause: String| OpenError::Unreachable {
            address: format!("{}:{}", options.get_host(), options.get_port()),
            cause,
        };
        // A pool would hide the cause of a failure behind its own time-out.
        let first = timeout(LOGIN_TIMEOUT, options.connect()).await;
        let first = first.map_err(|_| unreachable("no answer".into()))?;
        let first = first.map_err(|error| unreachable(error.to_string()))?;
        Ok((
            Self {
                reading: Pool::new(options.clone()),
                writing: Pool::new(options),
            },
            first,
        ))
    }

    pub async fn ping(&self) -> Result<(), Problem> {
        self.read::<(i32,)>(sqlx::query_as("select 1"))
            .await
            .map(drop)
    }

    pub async fn cookie_secret(&self) -> Result<String, Problem> {
        let rows = self
            .read::<(String,)>(sqlx::query_as("select secret from cookie_secret"))
            .await?;
        Ok(only(rows, Missing::File)?.0)
    }

    /// Runs a query that changes nothing. Any failure is `Busy`.
    async fn read<T: Row>(&self, query: Query<'_, T>) -> Result<Vec<T>, Problem> {
        self.reading
            .run(query, QUERY_TIMEOUT)
            .await
            .map_err(|_| UNAVAILABLE)
    }

    /// Runs and commits a query. A failure is `Busy` only if it certainly changed nothing.
    async fn write<T: Row>(&self, query: Query<'_, T>) -> Result<Vec<T>, Problem> {
        self.writing.run(query, QUERY_TIMEOUT).await
    }
}

fn only<T>(mut rows: Vec<T>, what: Missing) -> Result<T, Problem> {
    rows.pop().ok_or(Problem::NotFound(what))
}

fn slugs(sales: &[SaleId]) -> Vec<&str> {
    sales.iter().map(SaleId::as_str).collect()
}
