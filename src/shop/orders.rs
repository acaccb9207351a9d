//! The life of an order after it is made. Where `buyer` is `None`, the operator is asking.

use uuid::Uuid;

use super::Shop;
use crate::{
    domain::{Buyer, Missing, Order, PageSize, Problem, SaleId, Status},
    ledger::{Closing, NamedOrder},
};

impl Shop {
    pub async fn order(&self, id: Uuid, buyer: Option<&Buyer>) -> Result<Order, Problem> {
        let order = self.stores.ledger.orders(&[id]).await?.pop();
        let order = order.filter(|order| order.is_visible_to(buyer));
        order.ok_or(Problem::NotFound(Missing::Order))
    }

    /// A sale's orders, from the one after number `after`.
    pub async fn orders_of_sale(
        &self,
        sale: &SaleId,
        after: i64,
        size: PageSize,
    ) -> Result<Vec<Order>, Problem> {
        self.stores.ledger.orders_of_sale(sale, after, size).await
    }

    /// The same, with their buyers' nicknames.
    pub async fn named_orders(
        &self,
        sale: &SaleId,
        after: i64,
        size: PageSize,
    ) -> Result<Vec<NamedOrder>, Problem> {
        self.stores.ledger.named_orders(sale, after, size).await
    }

    /// A guest's newest orders.
    pub async fn orders_of_guest(
        &self,
        guest: &Buyer,
        size: PageSize,
    ) -> Result<Vec<Order>, Problem> {
        self.stores.ledger.orders_of_guest(guest, size).await
    }

    /// A simulated payment: no money moves.
    pub async fn pay(&self, order: Uuid, buyer: Option<&Buyer>) -> Result<Order, Problem> {
        self.close(order, buyer, Status::Paid).await
    }

    pub async fn cancel(&self, order: Uuid, buyer: Option<&Buyer>) -> Result<Order, Problem> {
        self.close(order, buyer, Status::Cancelled).await
    }

    async fn close(
        &self,
        order: Uuid,
        buyer: Option<&Buyer>,
        status: Status,
    ) -> Result<Order, Problem> {
        let buyer = buyer.cloned();
        let closed = self
            .closings
            .commit(Closing {
                order,
                buyer,
                status,
            })
            .await?;
        let order = closed.ok_or(Problem::NotFound(Missing::Order))?;
        if !order.status.is_live() {
            self.keepers.wake(&order.sale_id);
        }
        match order.status == status {
            true => Ok(order),
            false => Err(Problem::OrderClosed(order.status)),
        }
    }
}
