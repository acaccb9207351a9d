//! This server's queue for each sale that is being bought from, each with its seller.

use std::{
    collections::HashMap,
    sync::{
        Arc, RwLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use tokio::runtime::Handle;

use super::{Stores, buy::Seller, keeper::Keepers, sales::SaleReader};
use crate::{
    batch::{Batcher, Limits},
    domain::{Problem, Purchase, Sale, SaleId, SaleState},
    ledger::{Batch, Decision, SharedCommits},
    lock::Locks,
    strategy::Tools,
    zookeeper::ZooKeeper,
};

type Queue = Arc<Batcher<Purchase, Decision>>;

pub struct Sellers {
    /// With whether each was used since the last `forget_idle`.
    queues: RwLock<HashMap<SaleId, (Queue, AtomicBool)>>,
    stores: Stores,
    locks: Locks,
    pub zookeeper: Option<ZooKeeper>,
    sales: SaleReader,
    commits: Arc<SharedCommits<Batch>>,
    keepers: Arc<Keepers>,
    runtime: Handle,
}

impl Sellers {
    pub fn new(stores: Stores, keepers: Arc<Keepers>) -> Self {
        Self {
            queues: RwLock::default(),
            locks: Locks::new(stores.redis.clone()),
            zookeeper: None,
            sales: SaleReader::new(&stores.ledger),
            commits: SharedCommits::new(&stores.ledger).into(),
            runtime: Handle::current(),
            keepers,
            stores,
        }
    }

    pub async fn queue(&self, id: &SaleId) -> Result<Queue, Problem> {
        if let Some((queue, was_used)) = self.queues.read().unwrap().get(id) {
            was_used.store(true, Relaxed);
            return Ok(queue.clone());
        }
        let sale = self.sales.read(id).await?;
        let mut queues = self.queues.write().unwrap();
        let entry = queues.entry(id.clone());
        Ok(entry
            .or_insert_with(|| (self.open(sale), true.into()))
            .0
            .clone())
    }

    pub fn forget(&self, id: &SaleId) {
        self.queues.write().unwrap().remove(id);
    }

    /// Forgets the sales that nobody has bought from since the last call.
    pub fn forget_idle(&self) {
        let mut queues = self.queues.write().unwrap();
        queues.retain(|_, (_, was_used)| was_used.swap(false, Relaxed));
    }

    fn open(&self, sale: Sale) -> Queue {
        let limits = match sale.batch {
            true => Limits::BATCHED,
            false => Limits::ONE_BY_ONE,
        };
        let is_outside_sale_times = matches!(sale.state, SaleState::Upcoming | SaleState::Ended);
        let seller = Arc::new(Seller {
            tools: Tools {
                gate: self.stores.gate(&sale.id),
                locks: self.locks.clone(),
                zookeeper: self.zookeeper.clone(),
                mutex: Default::default(),
                ledger: self.stores.ledger.clone(),
            },
            commits: self.commits.clone(),
            keepers: self.keepers.clone(),
            is_outside_sale_times: is_outside_sale_times.into(),
            sale,
        });
        let turn = move |purchases| seller.clone().turn(purchases);
        Batcher::spawn(&self.runtime, limits, turn).into()
    }
}
