//! What the public pages show. Every read is fresh, and visitors who come together share a query.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{Shop, public_name, sales::in_order_of};
use crate::{
    batch::{Batcher, Limits},
    domain::{Missing, Order, Problem, Sale, SaleId, SaleState},
    ledger::Ledger,
};

const FEATURED_SALES: i64 = 12;
const LATEST_ORDERS: i64 = 6;
/// One query at a time, so that a crowd of onlookers needs few connections.
const LIMITS: Limits = Limits {
    size: 8192,
    at_once: 1,
};

pub struct Storefront {
    views: Batcher<SaleId, Option<Arc<SaleView>>>,
    featured: Batcher<(), Arc<[Sale]>>,
}

pub struct SaleView {
    pub sale: Sale,
    /// The newest orders first, each with its buyer's public name.
    pub latest: Vec<(String, Order)>,
}

impl Storefront {
    pub fn new(shop: &Shop) -> Self {
        let (one, other) = (shop.stores.ledger.clone(), shop.stores.ledger.clone());
        Self {
            views: Batcher::spawn(&shop.runtime, LIMITS, move |ids| views(one.clone(), ids)),
            featured: Batcher::spawn(&shop.runtime, LIMITS, move |all: Vec<()>| {
                featured(other.clone(), all.len())
            }),
        }
    }

    pub async fn view(&self, sale: &SaleId) -> Result<Arc<SaleView>, Problem> {
        self.views
            .ask(sale.clone())
            .await?
            .ok_or(Problem::NotFound(Missing::Sale))
    }

    /// The storefront's sales, the finished ones last.
    pub async fn featured(&self) -> Result<Arc<[Sale]>, Problem> {
        self.featured.ask(()).await
    }
}

async fn views(ledger: Ledger, ids: Vec<SaleId>) -> Result<Vec<Option<Arc<SaleView>>>, Problem> {
    let distinct = Vec::from_iter(HashSet::<_>::from_iter(&ids).into_iter().cloned());
    let sales = ledger.sales(&distinct).await?;
    let mut latest = HashMap::<_, Vec<_>>::new();
    for named in ledger.latest_orders(&distinct, LATEST_ORDERS).await? {
        let name = public_name(&named.order.buyer, named.nickname.as_ref());
        latest
            .entry(named.order.sale_id.clone())
            .or_default()
            .push((name, named.order));
    }
    let views = sales.into_iter().map(|sale| {
        let latest = latest.remove(&sale.id).unwrap_or_default();
        Arc::new(SaleView { sale, latest })
    });
    Ok(in_order_of(&ids, views.collect(), |view| &view.sale.id))
}

async fn featured(ledger: Ledger, askers: usize) -> Result<Vec<Arc<[Sale]>>, Problem> {
    let mut sales = ledger.featured_sales(FEATURED_SALES).await?;
    sales.sort_by_key(|sale| matches!(sale.state, SaleState::SoldOut | SaleState::Ended));
    Ok(vec![Arc::from(sales); askers])
}
