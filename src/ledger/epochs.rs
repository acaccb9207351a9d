//! Starting a new epoch for a sale's gate.

use std::sync::Arc;

use sqlx::{FromRow, query_as};
use tracing::{Instrument, info_span};

use super::{Ledger, SaleWrite, Tried};
use crate::{
    batch::Limits,
    domain::{Books, GATE_LIFETIME, Problem, SaleId},
};

/// A wish to void all of a sale's claims, so that its gate can be built anew.
pub struct NewEpoch {
    pub sale: SaleId,
    /// The epoch that it is to follow.
    pub seen: i64,
    pub gate_missing: bool,
}

pub struct Raised {
    /// To build the gate from.
    pub books: Books,
    /// False for an idle sale, whose gate is expected to disappear.
    pub is_repair: bool,
}

#[derive(FromRow)]
struct RaisedRow {
    /// Null if the sale was skipped.
    is_repair: Option<bool>,
    /// These are null if the epoch was not raised.
    epoch: Option<i64>,
    stock: Option<i64>,
    sold: Option<i64>,
    returned: Option<i64>,
}

impl SaleWrite for NewEpoch {
    /// `None` if the ledger declines. `sql/raise_epoch.sql` says when it does.
    type Done = Option<Raised>;

    const LIMITS: Limits = Limits::BATCHED;

    async fn commit(
        ledger: &Ledger,
        wishes: &[Arc<Self>],
        wait: bool,
    ) -> Result<Vec<Tried<Option<Raised>>>, Problem> {
        let each = || wishes.iter();
        let call = query_as(
            "select is_repair, (raised).*
             from unnest($2::text[], $3::bigint[], $4::boolean[]) as wish (sale, seen, gate_missing)
             left join lateral raise_epoch($1, sale, seen, gate_missing, $5) on true",
        )
        .bind(wait)
        .bind(Vec::from_iter(each().map(|wish| wish.sale.as_str())))
        .bind(Vec::from_iter(each().map(|wish| wish.seen)))
        .bind(Vec::from_iter(each().map(|wish| wish.gate_missing)))
        .bind(GATE_LIFETIME);
        let span = info_span!("raise_epoch", first_sale = %wishes[0].sale, sales = wishes.len());
        let rows: Vec<RaisedRow> = ledger.write(call).instrument(span).await?;

        let answer = |(row, wish): (RaisedRow, &Arc<Self>)| match row.is_repair {
            None => Tried::Skipped(wish.sale.clone()),
            Some(_) => Tried::Done(row.raised(&wish.sale)),
        };
        Ok(rows.into_iter().zip(wishes).map(answer).collect())
    }
}

impl RaisedRow {
    fn raised(self, sale: &SaleId) -> Option<Raised> {
        let books = Books {
            id: sale.clone(),
            epoch: self.epoch?,
            stock: self.stock?,
            sold: self.sold?,
            returned: self.returned?,
        };
        let is_repair = self.is_repair?;
        Some(Raised { books, is_repair })
    }
}
