//! The class rush. People never tap within the same fraction of a millisecond, so their taps are
//! collected and then sent to the shop together, in the same way for every strategy.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Lab, sandbox::new_sale};
use crate::{
    domain::{
        Audit, BadRequest, Buyer, Missing, Problem, Purchase, Quantity, SaleId, Stock, Strategy,
        Verdict,
    },
    shop::{Bought, Shop, Stores},
};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ClassRush {
    pub id: Uuid,
    pub strategy: Strategy,
    pub stock: Stock,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClassRushResult {
    pub rush: ClassRush,
    pub audit: Audit,
    /// Those with an order come first, in the order of sale.
    pub taps: Vec<Tap>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Tap {
    pub guest: String,
    pub name: String,
    /// The order's number. A number above the stock means a unit that never existed.
    pub order: Option<i64>,
}

impl ClassRush {
    pub fn new(strategy: Strategy, stock: Stock) -> Self {
        Self {
            id: Uuid::new_v4(),
            strategy,
            stock,
        }
    }
}

impl ClassRushResult {
    /// Whether there were more taps than units. Otherwise the rush proves nothing.
    pub fn was_contested(&self) -> bool {
        self.taps.len() as i64 > self.audit.stock
    }

    pub fn is_exact(&self) -> bool {
        self.audit.verdict == Verdict::Exact && self.audit.units_sold == self.audit.stock
    }

    /// The taps that got an order: with `phantom` for a unit that never existed, else for a real one.
    pub fn winners(&self, phantom: bool) -> impl Iterator<Item = &Tap> {
        let winners = self.taps.iter().filter(|tap| tap.order.is_some());
        winners.filter(move |tap| self.is_phantom(tap) == phantom)
    }

    pub fn is_phantom(&self, tap: &Tap) -> bool {
        tap.order > Some(self.audit.stock)
    }
}

impl Lab {
    /// Sends every waiting tap at once, and keeps the result for the class.
    pub async fn release_rush(&self) -> Result<(), Problem> {
        let mut class = self.class();
        let stores = Stores {
            redis: self.0.redis.clone(),
            ledger: self.ledger().await?.clone(),
        };
        self.run_to_completion(async move {
            if !class.begin_release().await? {
                return Ok(());
            }
            let rush_state = class.rush_state().await?;
            let result = match rush_state.open {
                Some(_) if rush_state.taps.is_empty() => Err(BadRequest::NoTaps.into()),
                Some(rush) => run(stores, rush, rush_state.taps).await.map(Some),
                None => Ok(None),
            };
            let kept = result.as_ref().ok().and_then(Option::as_ref);
            class.end_release(kept).await?;
            result.map(drop)
        })
        .await
    }
}

async fn run(
    stores: Stores,
    rush: ClassRush,
    taps: BTreeMap<String, String>,
) -> Result<ClassRushResult, Problem> {
    // A lock that works only within one server would look safe with one shop. These two shops share
    // only Redis and Postgres, as two servers do.
    let shops = [(); 2].map(|()| Shop::new(stores.clone(), true));
    // With no guard, nothing but the strategy protects the stock.
    let sale = new_sale(rush.stock.get(), rush.strategy, false);
    shops[0].create_sale(&sale).await?;
    for shop in &shops {
        warm_up(shop, &sale.id).await;
    }

    let mut taps = Vec::from_iter(taps);
    fastrand::shuffle(&mut taps);
    let buyers = taps.into_iter().zip(shops.iter().cycle());
    let buying =
        Vec::from_iter(buyers.map(|((guest, name), shop)| buy(shop, &sale.id, guest, name)));
    let taps = join_all(buying).await;

    let audit = shops[0].audit(&sale.id).await;
    shops[0].delete_sale(&sale.id).await?;
    let mut taps = taps.into_iter().collect::<Result<Vec<_>, _>>()?;
    taps.sort_by_key(|tap| tap.order.unwrap_or(i64::MAX));
    Ok(ClassRushResult {
        rush,
        audit: audit?,
        taps,
    })
}

/// A shop's first purchase has to look the sale up, which would give the other shop a head start.
/// So each shop first gets a purchase that is over the limit, which takes no unit.
async fn warm_up(shop: &Shop, sale: &SaleId) {
    let purchase = Purchase {
        buyer: Buyer::new_guest(),
        quantity: 2.try_into().expect("it is a quantity"),
        key: None,
    };
    _ = shop.buy(sale, purchase).await;
}

async fn buy(shop: &Shop, sale: &SaleId, guest: String, name: String) -> Result<Tap, Problem> {
    let purchase = Purchase {
        buyer: guest
            .parse()
            .map_err(|_| Problem::NotFound(Missing::Guest))?,
        quantity: Quantity::default(),
        key: None,
    };
    let order = match shop.buy(sale, purchase).await {
        Ok(Bought::New(order) | Bought::Earlier(order)) => Some(order.number),
        Err(Problem::SoldOut | Problem::Busy(_)) => None,
        Err(problem) => return Err(problem),
    };
    Ok(Tap { guest, name, order })
}
