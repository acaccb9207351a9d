//! The lab's own copy of the shop's tables and SQL functions.
//!
//! No lesson can reach a real sale from here, and no sweeper repairs what a lesson has broken.

use sqlx::query_as;

use crate::{
    domain::{Busy, Problem},
    ledger::Ledger,
    logs,
};

/// A server that was killed in the middle of a play has left its sale behind.
const TIDY: &str = "select seckill_lab.delete_sale(false, id) from seckill_lab.sales
                    where created_at < now() - interval '1 min'";

pub async fn open(database_url: &str) -> Result<Ledger, Problem> {
    let opened = Ledger::open_scratch(database_url, "seckill_lab").await;
    let ledger = opened.map_err(|error| {
        logs::store_failed("Postgres", &error);
        Problem::Busy(Busy::LabSchema)
    })?;
    ledger.write::<()>(query_as(TIDY)).await?;
    Ok(ledger)
}
