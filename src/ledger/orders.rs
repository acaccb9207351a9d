//! Reading orders.

use sqlx::query_as;
use uuid::Uuid;

use super::Ledger;
use crate::domain::{Buyer, Order, PageSize, Problem, SaleId};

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
}
