//! A transaction of several round trips. The shop never needs one, but a lesson shows what goes
//! wrong in one.

use std::sync::Arc;

use sqlx::raw_sql;
use tokio::time::timeout;

use super::{
    Ledger,
    connector::USUAL_LIMIT,
    pool::{Pool, Pooled},
    statement::{QUERY_TIMEOUT, Query, Row},
};
use crate::{
    domain::{Busy, Problem},
    logs,
};

/// Dropping it closes its connection, which rolls it back.
pub struct Transaction {
    pooled: Pooled,
    pool: Arc<Pool>,
}

impl Ledger {
    pub(crate) async fn begin(&self) -> Result<Transaction, Problem> {
        let pool = self.writing.clone();
        let mut pooled = pool.take().await.map_err(failed)?;
        let begin = self.begin_sql(USUAL_LIMIT);
        in_time(begin.execute(&mut pooled.session.connection)).await?;
        Ok(Transaction { pooled, pool })
    }
}

impl Transaction {
    pub async fn run<T: Row>(&mut self, query: Query<'_, T>) -> Result<Vec<T>, Problem> {
        in_time(query.fetch_all(&mut self.pooled.session.connection)).await
    }

    pub async fn commit(mut self) -> Result<(), Problem> {
        in_time(raw_sql("commit").execute(&mut self.pooled.session.connection)).await?;
        self.pool.put_back(self.pooled);
        Ok(())
    }
}

async fn in_time<T>(statement: impl Future<Output = sqlx::Result<T>>) -> Result<T, Problem> {
    let answer = timeout(QUERY_TIMEOUT, statement).await;
    answer.map_err(failed)?.map_err(failed)
}

fn failed(error: impl std::error::Error) -> Problem {
    logs::store_failed("Postgres", &error);
    Problem::Busy(Busy::Postgres)
}
