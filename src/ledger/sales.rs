//! Creating, changing and reading sales.

use std::time::Duration;

use sqlx::query_as;
use tracing::{Instrument, info_span};

use super::{Ledger, only, slugs};
use crate::domain::{Missing, NewSale, PageSize, Problem, Sale, SaleChange, SaleId};

/// Enough for some millions of orders.
const DELETE_TIMEOUT: Duration = Duration::from_secs(120);

impl Ledger {
    pub async fn create_sale(&self, sale: &NewSale) -> Result<(), Problem> {
        let insert = query_as(
            "insert into sales (id, name, price_cents, usual_price_cents, picture, listed, strategy,
                                guard, per_buyer_limit, hold_seconds, starts_at, ends_at,
                                stock, lowest_stock, epoch, watched, batch)
             values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, coalesce($11, least(now(), $12)), $12,
                     $13, $13, case when $14 then next_epoch(0) end, $14, $15)
             on conflict do nothing returning id",
        )
        .bind(&sale.id)
        .bind(&sale.name)
        .bind(sale.price_cents)
        .bind(sale.usual_price_cents)
        .bind(&sale.picture)
        .bind(sale.listed)
        .bind(sale.strategy)
        .bind(sale.is_guarded())
        .bind(sale.per_buyer_limit)
        .bind(sale.hold_seconds)
        .bind(sale.starts_at)
        .bind(sale.ends_at)
        .bind(sale.stock)
        .bind(sale.strategy.has_gate())
        .bind(sale.is_batched());
        let created: Vec<(SaleId,)> = self.write(insert).await?;
        if created.is_empty() {
            Err(Problem::SaleExists)
        } else {
            Ok(())
        }
    }

    pub async fn change_sale(&self, id: &SaleId, change: &SaleChange) -> Result<(), Problem> {
        let changing = self.with_row(id, |wait| async move {
            let call = query_as("select change_sale($1, $2, $3, $4, $5, $6, $7)")
                .bind(wait)
                .bind(id)
                .bind(&change.name)
                .bind(change.stock)
                .bind(change.starts_at)
                .bind(change.ends_at.is_some())
                .bind(change.ends_at.flatten());
            let (outcome,): (Option<String>,) = only(self.write(call).await?, Missing::Sale)?;
            Ok(outcome)
        });
        let outcome = changing.await?;
        match outcome.as_str() {
            "changed" => Ok(()),
            "stock_below_sold" => Err(Problem::StockBelowSold),
            "ends_before_start" => Err(Problem::ends_before_start()),
            _ => Err(Problem::NotFound(Missing::Sale)),
        }
    }

    /// Deletes a sale and its orders, if it is unlisted.
    pub async fn delete_sale(&self, id: &SaleId) -> Result<(), Problem> {
        let deleting = self.with_row(id, |wait| async move {
            let call = query_as("select where delete_sale($1, $2)");
            let done = self.write_within(DELETE_TIMEOUT, call.bind(wait).bind(id));
            Ok(done.await?.pop())
        });
        deleting
            .instrument(info_span!("delete_sale", sale = %id))
            .await
    }

    /// Those of the sales that exist, in any order.
    pub async fn sales(&self, ids: &[SaleId]) -> Result<Vec<Sale>, Problem> {
        self.read(query_as("select * from sale_states where id = any ($1)").bind(slugs(ids)))
            .await
    }

    /// Listed sales, newest first.
    pub async fn listed_sales(
        &self,
        after: Option<&SaleId>,
        size: PageSize,
    ) -> Result<Vec<Sale>, Problem> {
        let page = query_as(
            "select * from sale_states
             where listed and (created_at, id)
                 < (coalesce((select created_at from sales where id = $1), 'infinity'), $1)
             order by created_at desc, id desc limit $2",
        );
        self.read(page.bind(after.map_or("", SaleId::as_str)).bind(size))
            .await
    }

    /// The sale's version, and the units left at that version.
    pub async fn version_and_stock(&self, id: &SaleId) -> Result<(i64, i64), Problem> {
        let query = query_as("select version, stock - sold from sales where id = $1").bind(id);
        only(self.read(query).await?, Missing::Sale)
    }
}
