//! Ending holds: by payment, by cancellation, or because their time is up.

use std::{collections::HashMap, sync::Arc};

use sqlx::query_as;
use tracing::{Instrument, info_span};
use uuid::Uuid;

use super::{Ledger, SaleWrite, Tried, slugs};
use crate::{
    batch::Limits,
    domain::{Buyer, Order, Problem, SaleId, Status},
};

/// How many orders one commit looks at to expire them. Buyers of their sales wait meanwhile.
const EXPIRIES_PER_COMMIT: usize = 2000;

/// A wish to pay or cancel an order.
pub struct Closing {
    pub order: Uuid,
    /// Whose order it must be. `None` is the operator.
    pub buyer: Option<Buyer>,
    pub status: Status,
}

#[derive(sqlx::FromRow)]
struct ClosedRow {
    #[sqlx(flatten)]
    order: Order,
    skipped: bool,
}

impl SaleWrite for Closing {
    /// The order as it now is, unless it does not exist or is another buyer's.
    type Done = Option<Order>;

    const LIMITS: Limits = Limits::BATCHED;

    async fn commit(
        ledger: &Ledger,
        closings: &[Arc<Self>],
        wait: bool,
    ) -> Result<Vec<Tried<Option<Order>>>, Problem> {
        let each = || closings.iter();
        let call = query_as("select (latest).*, skipped from close_orders($1, $2, $3, $4)")
            .bind(wait)
            .bind(Vec::from_iter(each().map(|it| it.order)))
            .bind(Vec::from_iter(
                each().map(|it| it.buyer.as_ref().map(Buyer::as_str)),
            ))
            .bind(Vec::from_iter(each().map(|it| it.status.to_string())));
        let span =
            info_span!("close_orders", first_order = %closings[0].order, orders = closings.len());
        let rows: Vec<ClosedRow> = ledger.write(call).instrument(span).await?;

        let by_id = HashMap::<_, _>::from_iter(rows.iter().map(|row| (row.order.id, row)));
        let answer = |closing: &Arc<Self>| {
            let row = by_id.get(&closing.order);
            match row.filter(|row| row.order.is_visible_to(closing.buyer.as_ref())) {
                Some(row) if row.skipped => Tried::Skipped(row.order.sale_id.clone()),
                row => Tried::Done(row.map(|row| row.order.clone())),
            }
        };
        Ok(each().map(answer).collect())
    }
}

/// A wish to expire some of a sale's overdue holds.
pub struct Expiry(pub SaleId);

impl SaleWrite for Expiry {
    /// Whether more are overdue.
    type Done = bool;

    const LIMITS: Limits = Limits {
        size: 20,
        at_once: 1,
    };

    async fn commit(
        ledger: &Ledger,
        expiries: &[Arc<Self>],
        wait: bool,
    ) -> Result<Vec<Tried<bool>>, Problem> {
        let sales = Vec::from_iter(expiries.iter().map(|expiry| expiry.0.as_str()));
        let call = query_as("select expire_holds($1, sale, $3) from unnest($2::text[]) as sale")
            .bind(wait)
            .bind(&sales)
            .bind((EXPIRIES_PER_COMMIT / sales.len()) as i64);
        let span = info_span!("expire_holds", sales = sales.join(" "));
        let rows: Vec<(Option<bool>,)> = ledger.write(call).instrument(span).await?;

        let answer = |((more,), expiry): ((Option<bool>,), &Arc<Self>)| {
            more.map_or_else(|| Tried::Skipped(expiry.0.clone()), Tried::Done)
        };
        Ok(rows.into_iter().zip(expiries).map(answer).collect())
    }
}

impl Ledger {
    /// Some of the sales in which a hold has run out, the longest overdue first.
    pub async fn sales_with_expired_holds(
        &self,
        except: &[SaleId],
    ) -> Result<Vec<SaleId>, Problem> {
        let due = query_as(
            "select id from sales where next_expiry <= now() and id <> all ($1)
             order by next_expiry limit 2000",
        );
        let due = self.read(due.bind(slugs(except))).await?;
        Ok(due.into_iter().map(|(id,)| id).collect())
    }
}
