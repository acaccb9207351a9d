//! The figures that a gate is built from and checked against.

use std::time::Duration;

use sqlx::query_as;

use super::{Ledger, only, slugs};
use crate::domain::{Books, Busy, GATE_LIFETIME, Missing, Problem, SaleId};

/// Seconds without a sale after which the sweeper may stop looking at a gate.
const QUIET_AFTER: i64 = 15;

/// A sale's figures for an audit. Units are summed over the orders, not taken from a running total.
#[derive(sqlx::FromRow)]
pub struct Tally {
    pub stock: i64,
    pub units_sold: i64,
    pub buyers_over_limit: i64,
    pub lowest_stock: i64,
    pub guard_refusals: i64,
    pub rebuilds: i64,
    pub has_gate: bool,
    /// Whether the gate should be in Redis now: that of an idle sale expires.
    pub expects_gate: bool,
}

impl Ledger {
    /// The books of those of the sales that have a gate.
    pub async fn books(&self, sales: &[SaleId]) -> Result<Vec<Books>, Problem> {
        let query = query_as(
            "select id, epoch, stock, sold, returned from sales where id = any ($1) and epoch is not null",
        );
        self.read(query.bind(slugs(sales))).await
    }

    /// The books of every sale whose gate was used lately, and whether it has since gone quiet.
    pub async fn watched_books(&self) -> Result<Vec<(Books, bool)>, Problem> {
        let query = query_as(
            "select id, epoch, stock, sold, returned, extract(epoch from now() - active_at) > $1 as flag
             from sales where watched",
        );
        Ok(self
            .read(query.bind(QUIET_AFTER))
            .await?
            .into_iter()
            .map(Flagged::split)
            .collect())
    }

    pub async fn watch(&self, sale: &SaleId) -> Result<(), Problem> {
        let update = query_as(
            "update sales set watched = true, active_at = now() where id = $1 and not watched",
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

    /// Voids all claims by starting a new epoch. Returns the books to build the gate from, and
    /// whether this is a repair: an idle sale's gate is expected to disappear.
    ///
    /// Returns `None` if the epoch is no longer the one `seen`, or so young that another server is
    /// probably building its gate; and for a repair that would hide what an unguarded sale did.
    pub async fn raise_epoch(
        &self,
        sale: &SaleId,
        seen: i64,
        gate_missing: bool,
    ) -> Result<Option<(Books, bool)>, Problem> {
        let update = query_as(
            "with due as (
                 select id, not $3 or extract(epoch from now() - active_at) < $4 as repair from sales
                 where id = $1 and epoch = $2 and abs(next_epoch(0) - epoch) > 500
                 for no key update)
             update sales s
             set epoch = next_epoch(epoch), rebuilds = rebuilds + repair::int,
                 watched = true, active_at = now()
             from due where s.id = due.id and (guard or not repair)
             returning s.id, epoch, stock, sold, returned, repair as flag",
        );
        let mut rows = self
            .write(
                update
                    .bind(sale)
                    .bind(seen)
                    .bind(gate_missing)
                    .bind(GATE_LIFETIME),
            )
            .await?;
        Ok(rows.pop().map(Flagged::split))
    }

    /// This reads all the sale's orders, so the caller says how long it may take.
    pub async fn tally(&self, sale: &SaleId, limit: Duration) -> Result<Tally, Problem> {
        let query = query_as(
            "select stock, lowest_stock, guard_refusals, rebuilds, totals.*, epoch is not null as has_gate,
                    epoch is not null and extract(epoch from now() - active_at) < $2 as expects_gate
             from sales, lateral (
                 select coalesce(sum(units), 0)::bigint as units_sold,
                        count(*) filter (where units > per_buyer_limit) as buyers_over_limit
                 from (select sum(quantity::int) as units from orders
                       where sale_id = $1 and status in ('reserved', 'paid') group by buyer) as buyers
             ) as totals
             where id = $1",
        );
        let rows = self
            .reading
            .run(query.bind(sale).bind(GATE_LIFETIME), limit)
            .await;
        only(
            rows.map_err(|_| Problem::Busy(Busy::AuditTooSlow))?,
            Missing::Sale,
        )
    }
}

#[derive(sqlx::FromRow)]
struct Flagged {
    #[sqlx(flatten)]
    books: Books,
    flag: bool,
}

impl Flagged {
    fn split(self) -> (Books, bool) {
        (self.books, self.flag)
    }
}
