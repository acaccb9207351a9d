//! Each sale's orders and refusals, second by second.

use sqlx::query_as;

use super::Ledger;
use crate::domain::{Problem, Sale, SaleId};

/// One kind of answer in one sale: a refusal's code, or `None` for an order.
pub type Kind = (SaleId, Option<&'static str>);

#[derive(Clone, Copy, Default, sqlx::FromRow)]
pub struct Count {
    pub answers: i64,
    pub units: i64,
}

/// One server's answers of one kind in one second.
#[derive(sqlx::FromRow)]
pub struct StatsRow {
    pub second: i64,
    pub refusal: Option<String>,
    #[sqlx(flatten)]
    pub count: Count,
    pub available: i64,
}

impl Ledger {
    pub async fn record_stats(&self, second: i64, counts: &[(Kind, Count)]) -> Result<(), Problem> {
        let each = || counts.iter();
        let insert = query_as(
            "insert into stats select id, $1, refusal, answers, units, stock - sold
             from unnest($2::text[], $3::text[], $4::bigint[], $5::bigint[])
                  as counts (id, refusal, answers, units)
             join sales using (id)",
        )
        .bind(second)
        .bind(Vec::from_iter(each().map(|((sale, _), _)| sale.as_str())))
        .bind(Vec::from_iter(each().map(|((_, refusal), _)| *refusal)))
        .bind(Vec::from_iter(each().map(|(_, count)| count.answers)))
        .bind(Vec::from_iter(each().map(|(_, count)| count.units)));
        self.write::<()>(insert).await.map(drop)
    }

    /// Oldest first, and none of a deleted sale that had the same id.
    pub async fn stats(
        &self,
        sale: &Sale,
        first: i64,
        last: i64,
    ) -> Result<Vec<StatsRow>, Problem> {
        let rows = query_as(
            "select * from stats where sale_id = $1 and second between $2 and $3 order by second",
        );
        let first = first.max(sale.created_at.get().as_second());
        self.read(rows.bind(&sale.id).bind(first).bind(last)).await
    }

    pub async fn forget_stats(&self, before: i64) -> Result<(), Problem> {
        let delete = query_as("delete from stats where second < $1").bind(before);
        self.write::<()>(delete).await.map(drop)
    }
}
