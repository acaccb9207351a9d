//! What the shop does: buy, pay, cancel, manage sales, sweep and audit.

mod audit;
mod buy;
mod comparison;
mod keeper;
mod names;
mod orders;
mod sales;
mod sellers;
mod stats;
mod storefront;
mod suitable_redis;
mod sweep;

use std::{sync::Arc, time::Duration};

use tokio::{runtime::Handle, time::timeout};

pub use self::{
    buy::Bought,
    names::public_name,
    stats::Stats,
    storefront::{SaleView, Storefront},
    suitable_redis::check_redis,
};
use self::{keeper::Keepers, sales::SaleReader, sellers::Sellers};
use crate::{
    batch::{Batcher, Limits},
    connection::Connection,
    domain::{Problem, SaleId},
    gate::Gate,
    ledger::{Closing, Ledger, SharedCommits},
    zookeeper::ZooKeeper,
};

/// Well within the second that a balancer usually gives a health check.
const PING_TIMEOUT: Duration = Duration::from_millis(500);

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
    /// Whether unsafe sales are allowed.
    lab: bool,
    /// Where queues are served: beside the connections, whichever thread a request came in on.
    runtime: Handle,
    sellers: Sellers,
    keepers: Arc<Keepers>,
    closings: SharedCommits<Closing>,
    sales: SaleReader,
    /// Anyone may ask whether the shop is ready, so those who ask together share a query.
    readiness: Batcher<(), ()>,
    counter: stats::Counter,
}

impl Shop {
    pub fn new(stores: Stores, lab: bool) -> Self {
        let selling = Stores {
            redis: stores.redis.clone(),
            ledger: stores.ledger.for_selling(),
        };
        let keepers = Keepers::new(selling.clone());
        let ledger = selling.ledger.clone();
        let check_writable = move |askers: Vec<()>| {
            let ledger = ledger.clone();
            async move { ledger.check_writable().await.map(|()| askers) }
        };
        Self {
            readiness: Batcher::spawn(&Handle::current(), Limits::BATCHED, check_writable),
            closings: SharedCommits::new(&selling.ledger),
            sellers: Sellers::new(selling, keepers.clone()),
            keepers,
            sales: SaleReader::new(&stores.ledger),
            counter: stats::Counter::default(),
            runtime: Handle::current(),
            stores,
            lab,
        }
    }

    /// Lets it sell by `zookeeper-lock` too.
    pub fn with_zookeeper(mut self, zookeeper: Option<ZooKeeper>) -> Self {
        self.sellers.zookeeper = zookeeper;
        self
    }

    pub fn has_zookeeper(&self) -> bool {
        self.sellers.zookeeper.is_some()
    }

    pub fn stores(&self) -> &Stores {
        &self.stores
    }

    pub fn has_lab(&self) -> bool {
        self.lab
    }

    /// Fails unless Postgres takes orders, and says whether Redis answers too. Without Redis the
    /// shop can still do much: answer repeats, take payments, and sell by the `db-` strategies.
    pub async fn ready(&self) -> Result<bool, Problem> {
        let (ping, mut redis) = (redis::cmd("PING"), self.stores.redis.clone());
        let (writable, pong) = tokio::join!(
            self.readiness.ask(()),
            timeout(PING_TIMEOUT, ping.exec_async(&mut redis)),
        );
        writable.map(|()| matches!(pong, Ok(Ok(()))))
    }
}
