//! The shop's SQL. Postgres has the truth about every sale and order.
//!
//! Each change is one statement, so a server that freezes or dies never keeps a row locked. The
//! tables are in `migrations/`, and the functions in `sql/`.

mod address;
mod batch;
mod books;
mod clock;
mod connector;
mod epochs;
mod holds;
mod orders;
mod pool;
mod record;
mod row_lock;
mod running;
mod sales;
mod setup;
mod shared_commits;
mod statement;
mod stats;
mod storefront;
mod transaction;
mod warnings;

use std::sync::Arc;

use sqlx::{PgConnection, query_as};
use tokio::sync::Semaphore;

pub use self::{
    batch::{Allowance, Batch, Decision, Recorded},
    books::GateCheck,
    epochs::NewEpoch,
    holds::{Closing, Expiry},
    setup::OpenError,
    shared_commits::{SaleWrite, SharedCommits, Tried},
    stats::{Count, Kind, StatsRow},
    storefront::NamedOrder,
};
use self::{
    clock::Clock,
    connector::{Access, Connector},
    pool::Pool,
    row_lock::RowWaiters,
};
use crate::domain::{Missing, Problem, SaleId};

/// Connections for everything that a purchase or a payment needs, and for the other writes.
const WRITING_CONNECTIONS: usize = 10;
/// These are apart, so that no amount of browsing keeps a purchase from a connection.
const PAGE_CONNECTIONS: usize = 6;

/// A cheap handle.
#[derive(Clone)]
pub struct Ledger {
    writing: Arc<Pool>,
    pages: Arc<Pool>,
    /// One of the two above.
    reading: Arc<Pool>,
    /// If set, every statement is confined to this schema.
    schema: Option<&'static str>,
    waiters: Arc<RowWaiters>,
    /// Any visitor can change a nickname, so only one connection at a time does that.
    renaming: Arc<Semaphore>,
    clock: Arc<Clock>,
}

impl Ledger {
    /// Connects, and brings the tables up to date.
    pub async fn open(url: &str) -> Result<Self, OpenError> {
        Self::open_and_migrate(url, None).await
    }

    /// The same for a second set of tables, in `schema`, whose commits need not survive a crash.
    /// The handle cannot reach any other table.
    pub async fn open_scratch(url: &str, schema: &'static str) -> Result<Self, OpenError> {
        Self::open_and_migrate(url, Some(schema)).await
    }

    /// Connects to tables that a server has already made.
    pub async fn open_existing(url: &str) -> Result<Self, OpenError> {
        let (ledger, mut first) = Self::connect(url, Access::Read, None).await?;
        setup::check_not_newer(&mut first).await?;
        Ok(ledger)
    }

    async fn open_and_migrate(url: &str, schema: Option<&'static str>) -> Result<Self, OpenError> {
        let (ledger, mut first) = Self::connect(url, Access::Write, schema).await?;
        setup::migrate(&mut first, schema).await?;
        Ok(ledger)
    }

    async fn connect(
        url: &str,
        access: Access,
        schema: Option<&'static str>,
    ) -> Result<(Self, PgConnection), OpenError> {
        let connector = Arc::new(Connector::new(url.parse()?));
        let mut first = setup::check(&connector, access).await?.connection;
        let pages = Pool::new(connector.clone(), Access::Read, PAGE_CONNECTIONS);
        let ledger = Self {
            writing: Pool::new(connector, Access::Write, WRITING_CONNECTIONS),
            reading: pages.clone(),
            pages,
            schema,
            waiters: Arc::default(),
            renaming: Semaphore::new(1).into(),
            clock: Clock::read(&mut first).await?.into(),
        };
        Ok((ledger, first))
    }

    /// A handle for the purchase path, whose reads never queue behind those of the pages.
    pub fn for_selling(&self) -> Self {
        let reading = self.writing.clone();
        Self {
            reading,
            ..self.clone()
        }
    }

    /// Fails unless an order could be written now. It locks and writes nothing.
    pub async fn check_writable(&self) -> Result<(), Problem> {
        let probe = query_as("select from cookie_secret where false for update");
        self.for_selling().read::<()>(probe).await.map(drop)
    }

    pub async fn cookie_secret(&self) -> Result<String, Problem> {
        let secret = query_as("select secret from cookie_secret");
        let (secret,) = self.read(secret).await?.remove(0);
        Ok(secret)
    }
}

fn only<T>(mut rows: Vec<T>, what: Missing) -> Result<T, Problem> {
    rows.pop().ok_or(Problem::NotFound(what))
}

fn slugs(sales: &[SaleId]) -> Vec<&str> {
    sales.iter().map(SaleId::as_str).collect()
}
