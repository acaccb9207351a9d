//! The ways of taking stock, one in each file.
//!
//! A strategy only says how many units a batch may sell. Six of them claim those units at the gate,
//! and two leave it to Postgres. Keys, limits and sale times are the ledger's job in all of them.

pub mod db_optimistic;
pub mod db_row_lock;
pub mod lost_update;
pub mod lua;
pub mod no_lock;
pub mod process_mutex;
pub mod redis_lock;
pub mod zookeeper_lock;

use tokio::sync::Mutex;

use crate::{
    domain::{Busy, Claim, Problem, Sale, Strategy},
    gate::Gate,
    ledger::{Allowance, Ledger},
    lock::{self, Locks},
    logs,
    zookeeper::ZooKeeper,
};

/// The units that a batch got at the gate, if any.
pub type Taken = Result<Option<Claim>, Problem>;

/// What the strategies work with, for one sale on one server.
pub struct Tools {
    pub gate: Gate,
    pub locks: Locks,
    pub zookeeper: Option<ZooKeeper>,
    pub mutex: Mutex<()>,
    pub ledger: Ledger,
}

/// Runs the sale's strategy once, for buyers who want these quantities.
pub async fn take(sale: &Sale, tools: &Tools, wanted: &[i64]) -> Result<Allowance, Problem> {
    let Tools {
        gate,
        locks,
        zookeeper,
        mutex,
        ledger,
    } = tools;
    Ok(match sale.strategy {
        Strategy::NoLock => no_lock::take(gate, wanted).await?.into(),
        Strategy::LostUpdate => lost_update::take(gate, wanted).await?.into(),
        Strategy::ProcessMutex => process_mutex::take(gate, mutex, wanted).await?.into(),
        Strategy::RedisLock => redis_lock::take(gate, locks, wanted).await?.into(),
        Strategy::ZookeeperLock => {
            let zookeeper = zookeeper.as_ref().ok_or(Problem::Busy(Busy::NoZooKeeper))?;
            let taken = zookeeper_lock::take(gate, zookeeper, &sale.id, wanted).await?;
            taken.into()
        }
        Strategy::Lua => lua::take(gate, wanted).await?.into(),
        Strategy::DbOptimistic => db_optimistic::take(ledger, &sale.id, wanted).await?,
        Strategy::DbRowLock => db_row_lock::take(),
    })
}

/// The check: first come, first served, skipping whoever wants more than is left by then.
pub fn units_that_fit(wanted: &[i64], left: i64) -> i64 {
    wanted.iter().fold(0, |units, quantity| {
        if units + quantity <= left {
            units + quantity
        } else {
            units
        }
    })
}

impl From<redis::RedisError> for Problem {
    fn from(error: redis::RedisError) -> Self {
        redis_failed(&error)
    }
}

impl From<lock::Error> for Problem {
    fn from(error: lock::Error) -> Self {
        redis_failed(&error)
    }
}

fn redis_failed(error: &dyn std::error::Error) -> Problem {
    logs::store_failed("Redis", error);
    Problem::Busy(Busy::Redis)
}
