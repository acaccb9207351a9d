//! The figures that a gate is built from and checked against.

use std::time::Duration;

use sqlx::{FromRow, query_as};

use super::{Ledger, only, slugs};
use crate::domain::{Books, Busy, GATE_LIFETIME, Missing, Problem, SaleId};

/// Seconds without a sale after which the sweeper may stop looking at a gate.
const QUIET_AFTER: i64 = 15;

/// What a gate's keeper needs to know.
#[derive(Clone, FromRow)]
pub struct GateCheck {
    #[sqlx(flatten)]
    pub books: Books,
    pub guard: bool,
    /// Whether the sweeper is watching a sale that nobody has bought from lately.
    pub has_gone_quiet: bool,
}

/// A sale's figures for an audit. Units are summed over the orders, not taken from a running total.
#[derive(FromRow)]
pub struct Tally {
    pub stock: i64,
    pub units_sold: i64,
    pub buyers_over_limit: i64,
    pub lowest_stock: i64,
    pub guard_refusals: i64,
    pub rebuilds: i64,
    /// If the sale has a gate.
    pub epoch: Option<i64>,
    pub returned: i64,
    /// Whether the gate should be in Redis now: that of an idle sale expires.
    pub expects_gate: bool,
}

impl Ledger {
    /// For those of the sales that have a gate, in any order.
    pub async fn gate_checks(&self, sales: &[SaleId]) -> Result<Vec<GateCheck>, Problem> {
        let query = query_as(
            "select id, epoch, stock, sold, returned, guard,
                    watched and extract(epoch from now() - active_at) > $2 as has_gone_quiet
             from sales where id = any ($1) and epoch is not null",
        );
        self.read(query.bind(slugs(sales)).bind(QUIET_AFTER)).await
    }

    /// The sales whose gates were used lately.
    pub async fn watched_sales(&self) -> Result<Vec<SaleId>, Problem> {
        let ids = self.read(query_as("select id from sales where watched"));
        Ok(ids.await?.into_iter().map(|(id,)| id).collect())
    }

    /// Has the sweepers look at a sale's gate, unless the sale is locked.
    pub async fn watch(&self, sale: &SaleId) -> Result<(), Problem> {
        let update = query_as(
            "update sales set watched = true where id = (
                 select id from sales where id = $1 and not watched for no key update skip locked)",
        );
        self.write::<()>(update.bind(sale)).await.map(drop)
    }

    /// Stops watching those of the sales that are still quiet.
    pub async fn unwatch(&self, sales: &[SaleId]) -> Result<(), Problem> {
        let update = query_as(
            "update sales set watched = false where id in (
                 select id from sales where id = any ($1) and extract(epoch from now() - active_at) > $2
                 for no key update skip locked)",
        );
        self.write::<()>(update.bind(slugs(sales)).bind(QUIET_AFTER))
            .await
            .map(drop)
    }

    /// This reads all the sale's orders, so the caller says how long it may take.
    pub async fn tally(&self, sale: &SaleId, limit: Duration) -> Result<Tally, Problem> {
        let query = query_as(
            "select stock, lowest_stock, guard_refusals, rebuilds, totals.*, epoch, returned,
                    epoch is not null and extract(epoch from now() - active_at) < $2 as expects_gate
             from sales, lateral (
                 select coalesce(sum(units), 0)::bigint as units_sold,
                        count(*) filter (where units > per_buyer_limit) as buyers_over_limit
                 from (select sum(quantity::int) as units from orders
                       where sale_id = $1 and status in ('reserved', 'paid') group by buyer) as buyers
             ) as totals
             where id = $1",
        );
        let rows = self.read_within(limit, query.bind(sale).bind(GATE_LIFETIME));
        let rows = rows.await.map_err(|_| Problem::Busy(Busy::AuditTooSlow))?;
        only(rows, Missing::Sale)
    }
}
