//! Reading orders, and ending their holds.

use sqlx::query_as;
use uuid::Uuid;

use super::{Ledger, only};
use crate::domain::{Buyer, Missing, Order, PageSize, Problem, SaleId, Status};

/// A wish to pay or cancel an order.
pub struct Closing {
    pub order: Uuid,
    /// Whose order it must be. `None` is the operator.
    pub buyer: Option<Buyer>,
    pub status: Status,
}

impl Ledger {
    /// Those of the orders that exist, in any order.
    pub async fn orders(&self, ids: &[Uuid]) -> Result<Vec<Order>, Problem> {
        self.read(query_as("select * from orders where id = any ($1)").bind(ids))
            .await
    }

    /// A sale's orders, from the one after number `after`.
    pub async fn orders_of_sale(
        &self,
        sale: &SaleId,
        after: i64,
        size: PageSize,
    ) -> Result<Vec<Order>, Problem> {
        // Numbers have no gaps, so a range is a page.
        let page = query_as(
            "select * from orders
             where sale_id = $1 and number > 0 and number between $2 + 1 and $3 order by number",
        );
        let after = after.clamp(0, i64::MAX / 2);
        self.read(page.bind(sale).bind(after).bind(after + size.get()))
            .await
    }

    /// A guest's newest orders, in all sales.
    pub async fn orders_of_guest(
        &self,
        guest: &Buyer,
        size: PageSize,
    ) -> Result<Vec<Order>, Problem> {
        let page = query_as(
            "select * from orders where buyer like 'guest-%' and buyer = $1 order by id desc limit $2",
        );
        self.read(page.bind(guest).bind(size)).await
    }

    /// Pays or cancels the orders that are still held, and returns all of them as they now are.
    pub async fn close_orders(&self, closings: &[Closing]) -> Result<Vec<Order>, Problem> {
        let each = || closings.iter();
        let call = query_as("select * from close_orders($1, $2, $3)")
            .bind(Vec::from_iter(each().map(|c| c.order)))
            .bind(Vec::from_iter(
                each().map(|c| c.buyer.as_ref().map(Buyer::as_str)),
            ))
            .bind(Vec::from_iter(each().map(|c| c.status.to_string())));
        self.write(call).await
    }

    /// Some of the sales in which a hold has run out, the longest overdue first.
    pub async fn sales_with_expired_holds(&self) -> Result<Vec<SaleId>, Problem> {
        let due = query_as(
            "select id from sales where next_expiry <= now() order by next_expiry limit 100",
        );
        Ok(self.read(due).await?.into_iter().map(|(id,)| id).collect())
    }

    /// Expires some of a sale's overdue holds, and says whether there are more.
    pub async fn expire_holds(&self, sale: &SaleId) -> Result<bool, Problem> {
        let call = query_as("select expire_holds($1, 2000)").bind(sale);
        only(self.write(call).await?, Missing::Sale).map(|(more,)| more)
    }
}
