//! The life of an order after it is made. Where `buyer` is `None`, the operator is asking.

use std::collections::{HashMap, HashSet};

use uuid::Uuid;

use super::{Shop, Stores};
use crate::{
    domain::{Buyer, Missing, Order, PageSize, Problem, SaleId, Status},
    ledger::{Closing, NamedOrder},
};

impl Shop {
    pub async fn order(&self, id: Uuid, buyer: Option<&Buyer>) -> Result<Order, Problem> {
        visible(self.stores.ledger.orders(&[id]).await?.first(), buyer)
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
        self.closings
            .ask(Closing {
                order,
                buyer: buyer.cloned(),
                status: Status::Paid,
            })
            .await?
    }

    pub async fn cancel(&self, order: Uuid, buyer: Option<&Buyer>) -> Result<Order, Problem> {
        self.closings
            .ask(Closing {
                order,
                buyer: buyer.cloned(),
                status: Status::Cancelled,
            })
            .await?
    }
}

impl Stores {
    pub(super) async fn close_orders(
        self,
        closings: Vec<Closing>,
    ) -> Result<Vec<Result<Order, Problem>>, Problem> {
        let orders = self.ledger.close_orders(&closings).await?;

        let freed = orders.iter().filter(|order| !order.status.is_live());
        let sales: HashSet<_> = freed.map(|order| order.sale_id.clone()).collect();
        if !sales.is_empty() {
            self.give_back(&Vec::from_iter(sales)).await;
        }

        let by_id: HashMap<_, _> = orders.iter().map(|order| (order.id, order)).collect();
        let answer = |closing: &Closing| {
            let order = visible(by_id.get(&closing.order).copied(), closing.buyer.as_ref())?;
            if order.status == closing.status {
                Ok(order)
            } else {
                Err(Problem::OrderClosed(order.status))
            }
        };
        Ok(closings.iter().map(answer).collect())
    }
}

/// Another buyer's order looks like no order at all.
fn visible(order: Option<&Order>, buyer: Option<&Buyer>) -> Result<Order, Problem> {
    let own = order.filter(|order| buyer.is_none_or(|buyer| *buyer == order.buyer));
    own.cloned().ok_or(Problem::NotFound(Missing::Order))
}
