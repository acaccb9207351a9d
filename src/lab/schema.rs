//! The lab's own copy of the shop's tables and SQL functions, made by the same migrations.
//!
//! No lesson can reach a real sale from here, and no sweeper repairs what a lesson has broken.

use sqlx::{PgPool, postgres::PgPoolOptions};

use super::PLAYS_AT_ONCE;
use crate::{
    domain::{Busy, Problem},
    ledger::Ledger,
};

/// A play's rows are deleted within moments, so its commits need not wait for the disk.
const SETTINGS: &str = "options[search_path]=seckill_lab&options[synchronous_commit]=off";
/// Two servers may both get here first.
const CREATE: &str = "select pg_advisory_xact_lock(hashtext('seckill_lab'));
                      create schema if not exists seckill_lab";
/// A server that was killed in the middle of a play has left its sale behind.
const TIDY: &str = "select delete_sale(id) from sales where created_at < now() - interval '1 min'";

#[derive(Clone)]
pub struct Schema {
    pub ledger: Ledger,
    /// For the SQL that only lessons run.
    pub sql: PgPool,
}

impl Schema {
    pub async fn open(database_url: &str) -> Result<Self, Problem> {
        let joint = if database_url.contains('?') { '&' } else { '?' };
        let url = format!("{}{joint}{SETTINGS}", database_url.trim());
        let sql = PgPoolOptions::new()
            // A play may have two buyers in transactions while it looks at the books.
            .max_connections(3 * PLAYS_AT_ONCE as u32)
            .acquire_timeout(super::WAIT_TIMEOUT)
            .connect_lazy(&url)?;

        sqlx::raw_sql(CREATE).execute(&sql).await?;
        let ledger = Ledger::open(&url).await.map_err(|error| failed(&error))?;
        sqlx::raw_sql(TIDY).execute(&sql).await?;
        Ok(Self { ledger, sql })
    }
}

impl From<sqlx::Error> for Problem {
    fn from(error: sqlx::Error) -> Self {
        failed(&error)
    }
}

fn failed(error: &dyn std::error::Error) -> Problem {
    tracing::warn!(%error, "the lab's SQL failed");
    Problem::Busy(Busy::LabSchema)
}
