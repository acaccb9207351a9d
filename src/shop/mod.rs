//! What the shop does: buy, pay, cancel, manage sales, sweep and audit.

mod audit;
mod buy;
mod lane;
mod names;
mod orders;
mod rebuild;
mod sales;
mod stats;
mod storefront;
mod sweep;

use std::{
    collections::HashMap,
    sync::{Arc, RwLock},
};

use tokio::runtime::Handle;

pub use buy::Bought;
pub use names::public_name;
pub use stats::Stats;
pub use storefront::{SaleView, Storefront};

use crate::{
    batch::{Batcher, Turns},
    connection::Connection,
    domain::{Order, Problem, Sale, SaleId},
    gate::Gate,
    ledger::{Closing, Ledger},
    lock::Locks,
    strategy::Commits,
};

/// A few sales each commit on a connection of their own, and many share those connections' commits.
const COMMITS: Turns = Turns {
    size: 32,
    at_once: 4,
};

/// Redis and Postgres together. A cheap handle.
#[derive(Clone)]
pub struct Stores {
    pub redis: Connection,
    pub ledger: Ledger,
}

impl Stores {
    fn gate(&self, sale: &SaleId) -> Gate {
        Gate::new(self.redis.clone(), sale)
    }
}

/// One server's shop. Any number of them may share the same stores.
pub struct Shop {
    stores: Stores,
    locks: Locks,
    /// Whether unsafe sales are allowed.
    lab: bool,
    /// Where turns run: beside the connections, whichever thread a request came in on.
    runtime: Handle,
    lanes: RwLock<HashMap<SaleId, Arc<lane::Lane>>>,
    counter: stats::Counter,
    commits: Commits,
    readings: Batcher<SaleId, Option<Sale>>,
    closings: Batcher<Closing, Result<Order, Problem>>,
}

impl Shop {
    pub fn new(stores: Stores, lab: bool) -> Self {
        let runtime = Handle::current();
        let (reading, closing) = (stores.clone(), stores.clone());
        let ledger = stores.ledger.clone();
        let commit = move |entries: Vec<_>| {
            let ledger = ledger.clone();
            async move { Ok(ledger.record_all(&entries).await) }
        };
        Self {
            commits: Batcher::spawn(&runtime, COMMITS, commit).into(),
            locks: Locks::new(stores.redis.clone()),
            lanes: RwLock::default(),
            counter: stats::Counter::default(),
            readings: Batcher::spawn(&runtime, Turns::BATCHED, move |ids| {
                reading.clone().read_sales(ids)
            }),
            closings: Batcher::spawn(&runtime, Turns::BATCHED, move |all| {
                closing.clone().close_orders(all)
            }),
            stores,
            lab,
            runtime,
        }
    }

    pub fn stores(&self) -> &Stores {
        &self.stores
    }

    pub fn has_lab(&self) -> bool {
        self.lab
    }

    /// Whether both Redis and Postgres answer.
    pub async fn ready(&self) -> Result<(), Problem> {
        redis::cmd("PING")
            .exec_async(&mut self.stores.redis.clone())
            .await?;
        self.stores.ledger.ping().await
    }
}
